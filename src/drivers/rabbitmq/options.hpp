#pragma once

#include <ferry/drivers/rabbitmq.hpp>

namespace ferry::rabbitmq {

/// Throws `ConfigError` if an option is out of range.
void check(const Options& options);

}  // namespace ferry::rabbitmq
