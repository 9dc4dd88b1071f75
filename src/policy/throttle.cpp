#include "policy/throttle.hpp"

#include <algorithm>

namespace ferry::policy {

RateLimiter::RateLimiter(const RateLimit& limit)
    : interval_(Clock::TimePoint::duration(limit.per) / limit.count),
      burst_(interval_ * (limit.burst - 1)) {}

Clock::TimePoint RateLimiter::start(Clock::TimePoint now, std::size_t attempts) {
  paid_until_ = std::max(paid_until_, now) + interval_ * attempts;
  return paid_until_ - burst_;
}

void Breaker::succeeded() {
  state_ = State::closed;
  failures_ = 0;
}

bool Breaker::failed(Clock::TimePoint now) {
  if (state_ == State::open) return false;
  if (state_ == State::closed && ++failures_ < settings_.failures) return false;
  state_ = State::open;
  open_until_ = now + settings_.pause;
  return true;
}

void Breaker::tick(Clock::TimePoint now) {
  if (state_ == State::open && open_until_ <= now) state_ = State::trying;
}

}  // namespace ferry::policy
