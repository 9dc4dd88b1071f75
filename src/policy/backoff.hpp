#pragma once

#include <vector>

#include <ferry/retry.hpp>

namespace ferry::policy {

/// Throws `ConfigError` if `retry` makes no sense.
void check(const Retry& retry);

/// The delay after attempt number `attempt` has failed, leaving aside jitter and `delay_for`.
Duration backoff_after(const Retry& retry, int attempt);

// What can be told of a policy before it runs. Nothing can, if it has a `delay_for`.

Duration longest_delay(const Retry& retry);
Duration total_delay(const Retry& retry);
/// The first few different delays, or none if they are random.
std::vector<Duration> known_delays(const Retry& retry);

}  // namespace ferry::policy
