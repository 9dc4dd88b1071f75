#pragma once

#include <ferry/clock.hpp>
#include <ferry/consumer_definition.hpp>

// What keeps a consumer from overwhelming a dependency.

namespace ferry::policy {

class RateLimiter {
 public:
  explicit RateLimiter(const RateLimit& limit);

  /// Notes that attempts start `now`, and returns when the next may.
  Clock::TimePoint start(Clock::TimePoint now, std::size_t attempts);

 private:
  Clock::TimePoint::duration interval_;
  Clock::TimePoint::duration burst_;
  Clock::TimePoint paid_until_;  ///< When all that has started would have, at the even rate.
};

class Breaker {
 public:
  enum class State { closed, open, trying };

  explicit Breaker(const CircuitBreaker& settings) : settings_(settings) {}

  void succeeded();
  /// Returns whether this opened it.
  bool failed(Clock::TimePoint now);
  void tick(Clock::TimePoint now);

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] Clock::TimePoint open_until() const { return open_until_; }

 private:
  CircuitBreaker settings_;
  State state_ = State::closed;
  int failures_ = 0;
  Clock::TimePoint open_until_;
};

}  // namespace ferry::policy
