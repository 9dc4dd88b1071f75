#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <stop_token>

#include <ferry/consumer_definition.hpp>

namespace ferry::dead_letters {

/// Makes one thread keep to a rate.
class Pacer {
 public:
  explicit Pacer(const RateLimit& rate)
      : interval_(Seconds(rate.per) / rate.count),
        slack_(std::max<Seconds>(interval_ * (rate.burst - 1), oversleep)),
        due_(now() - interval_ * (rate.burst - 1)) {}

  /// How many turns come in a second, within these bounds.
  [[nodiscard]] std::size_t per_second(std::size_t least, std::size_t most) const {
    return static_cast<std::size_t>(
        std::clamp(Seconds(1) / interval_, static_cast<double>(least), static_cast<double>(most)));
  }

  /// Waits for the next turn. False if `stop` came first.
  bool await_turn(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    sleep_.wait_for(lock, stop, due_ - now(), [] { return false; });
    due_ = std::max(due_, now() - slack_) + interval_;
    return !stop.stop_requested();
  }

 private:
  using Seconds = std::chrono::duration<double>;

  /// This much lateness is made up for, or a high rate could never be reached.
  static constexpr Seconds oversleep{0.01};

  static Seconds now() { return std::chrono::steady_clock::now().time_since_epoch(); }

  Seconds interval_;
  Seconds slack_;
  Seconds due_;
  std::mutex mutex_;
  std::condition_variable_any sleep_;
};

}  // namespace ferry::dead_letters
