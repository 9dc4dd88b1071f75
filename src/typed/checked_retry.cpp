#include <ferry/detail/checked_retry.hpp>

namespace ferry::detail {

Retry CheckedRetry::policy() const {
  Retry retry{.jitter = jitter, .delay_for = delay_for, .retry_on = retry_on};
  if (backoff) retry.backoff = *backoff;
  attempts.apply_to(retry.attempts);
  delay.apply_to(retry.delay);
  factor.apply_to(retry.factor);
  max_delay.apply_to(retry.max_delay);
  return retry;
}

}  // namespace ferry::detail
