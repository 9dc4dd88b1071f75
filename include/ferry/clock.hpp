#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include <ferry/time.hpp>

namespace ferry {

/// The time that retries, timeouts and leases run on. Thread-safe.
class Clock {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  struct Timer {
    TimePoint due;
    std::uint64_t serial = 0;

    auto operator<=>(const Timer&) const = default;
  };

  virtual ~Clock() = default;

  [[nodiscard]] virtual TimePoint now() const = 0;
  [[nodiscard]] virtual Timestamp wall() const = 0;

  /// Runs `callback`, which must not block, once `due` has come; never from within this call.
  virtual Timer call_at(TimePoint due, std::function<void()> callback) = 0;
  /// Does not wait for a callback that has already begun.
  virtual void cancel(Timer timer) = 0;

  /// These bracket work that needs no time to pass. A virtual clock does not jump meanwhile.
  virtual void work_began() {}
  virtual void work_ended() {}
};

/// A new clock on real time. Its first timer starts a thread, which ends with the clock.
std::shared_ptr<Clock> real_clock();

}  // namespace ferry
