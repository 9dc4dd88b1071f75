#include "policy/backoff.hpp"

#include <algorithm>
#include <cmath>

#include <ferry/detail/rules.hpp>
#include <ferry/error.hpp>

namespace ferry::policy {
namespace {

Duration at_most(double milliseconds, Duration cap) {
  if (milliseconds >= static_cast<double>(cap.count())) return cap;
  return Duration(std::llround(milliseconds));
}

Duration cap_of(const Retry& retry) {
  const Duration by_default = std::max<Duration>(std::chrono::seconds(30), 30 * retry.delay);
  return retry.max_delay.value_or(std::min(by_default, forever));
}

}  // namespace

void check(const Retry& retry) {
  if (!detail::valid_attempts(retry.attempts)) {
    throw ConfigError("retry attempts must be at least 1, which counts the first delivery");
  }
  if (!detail::valid_delay(retry.delay)) {
    throw ConfigError("the retry delay must be between zero and 100 years");
  }
  if (!detail::valid_factor(retry.factor)) {
    throw ConfigError("the retry factor must be between 1 and 1,000,000");
  }
  if (!detail::valid_max_delay(retry.delay, retry.max_delay)) {
    throw ConfigError("the retry max_delay must be between the delay and 100 years");
  }
}

Duration backoff_after(const Retry& retry, int attempt) {
  if (retry.backoff == Backoff::fixed || retry.delay == Duration::zero()) return retry.delay;
  const double growth = std::pow(retry.factor, attempt - 1);
  return at_most(static_cast<double>(retry.delay.count()) * growth, cap_of(retry));
}

Duration longest_delay(const Retry& retry) {
  if (retry.delay_for || retry.attempts == 1) return {};
  return backoff_after(retry, retry.attempts - 1);
}

Duration total_delay(const Retry& retry) {
  if (retry.delay_for) return {};
  // There may be billions of attempts. Past the first thousand, count each at the longest delay.
  const int added_up = std::min(retry.attempts - 1, 1000);
  double total =
      static_cast<double>(longest_delay(retry).count()) * (retry.attempts - 1 - added_up);
  for (int attempt = 1; attempt <= added_up; ++attempt) {
    total += static_cast<double>(backoff_after(retry, attempt).count());
  }
  return at_most(total, forever);
}

std::vector<Duration> known_delays(const Retry& retry) {
  std::vector<Duration> delays;
  if (retry.delay_for || retry.jitter) return delays;
  for (int attempt = 1; attempt < std::min(retry.attempts, 17); ++attempt) {
    const Duration delay = backoff_after(retry, attempt);
    if (delays.empty() || delays.back() != delay) delays.push_back(delay);
  }
  return delays;
}

}  // namespace ferry::policy
