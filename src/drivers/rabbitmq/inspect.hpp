#pragma once

// What tools ask about a queue. These block, so they are not for the loop's thread.

#include <string>

#include "drivers/rabbitmq/runtime.hpp"

namespace ferry::rabbitmq {

QueueCounts count_queues(Runtime& runtime, const Layout& layout, Deadline deadline);

/// Looks at a queue once it has no consumer, or after a second. What a channel held is back in its
/// queue only a moment after the channel's end, when its consumers have gone.
Findings::QueueFacts await_quiet(Runtime& runtime, const std::string& queue, Duration timeout);

/// Throws `ConfigError` unless the queue is known to keep what is taken and given back.
void require_safe_to_borrow(Runtime& runtime, const std::string& queue, Duration timeout);

}  // namespace ferry::rabbitmq
