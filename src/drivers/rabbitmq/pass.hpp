#pragma once

#include <memory>
#include <string>

#include "drivers/rabbitmq/runtime.hpp"

namespace ferry::rabbitmq {

/// As `Driver::scan`. AMQP has no peek: a pass takes each message, and at its end gives back those
/// that it has not removed.
std::unique_ptr<Cursor> begin_pass(std::shared_ptr<Runtime> runtime, const std::string& queue,
                                   Duration timeout);

}  // namespace ferry::rabbitmq
