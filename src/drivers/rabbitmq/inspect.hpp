#pragma once

// What tools ask about a queue. These block, so they are not for the loop's thread.

#include <string>

#include "drivers/rabbitmq/runtime.hpp"

namespace ferry::rabbitmq {

QueueCounts count_queue(Runtime& runtime, const std::string& queue, Deadline deadline);

/// AMQP has no peek: this takes each message, and gives them all back at the end. It refuses a
/// queue that may drop a message for having been taken too often.
bool browse_queue(Runtime& runtime, const std::string& queue, Duration timeout,
                  const Driver::Visitor& visit);

}  // namespace ferry::rabbitmq
