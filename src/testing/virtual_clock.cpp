#include "testing/virtual_clock.hpp"

#include <algorithm>
#include <utility>

namespace ferry::testing {

Clock::TimePoint VirtualClock::now() const {
  const std::lock_guard lock(mutex_);
  return now_;
}

Timestamp VirtualClock::wall() const {
  return wall_start_ + elapsed();
}

Duration VirtualClock::elapsed() const {
  return std::chrono::floor<Duration>(now() - start_);
}

Clock::Timer VirtualClock::call_at(TimePoint due, std::function<void()> callback) {
  const std::lock_guard lock(mutex_);
  const Timer timer{due, ++last_serial_};
  timers_.emplace(timer, std::move(callback));
  if (due <= now_) ring_soon();
  return timer;
}

void VirtualClock::cancel(Timer timer) {
  const std::lock_guard lock(mutex_);
  timers_.erase(timer);
}

void VirtualClock::work_began() {
  const std::lock_guard lock(mutex_);
  ++work_;
}

void VirtualClock::work_ended() {
  const std::lock_guard lock(mutex_);
  if (--work_ == 0) quiet_.notify_all();
}

bool VirtualClock::await_quiet(Deadline deadline) {
  std::unique_lock lock(mutex_);
  return quiet_.wait_until(lock, deadline, [this] { return work_ == 0; });
}

bool VirtualClock::jump(TimePoint limit) {
  const std::lock_guard lock(mutex_);
  if (work_ > 0) return true;  // Work has begun since the caller looked, and comes first.
  if (timers_.empty() || timers_.begin()->first.due > limit) return false;
  now_ = std::max(now_, timers_.begin()->first.due);
  ring_soon();
  return true;
}

void VirtualClock::move_to(TimePoint time) {
  const std::lock_guard lock(mutex_);
  now_ = std::max(now_, time);
  ring_soon();
}

void VirtualClock::ring_soon() {
  ++work_;
  thread_->call_at({}, [weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->ring();
  });
}

void VirtualClock::ring() {
  std::unique_lock lock(mutex_);
  while (!timers_.empty() && timers_.begin()->first.due <= now_) {
    auto callback = std::move(timers_.extract(timers_.begin()).mapped());
    lock.unlock();
    std::exchange(callback, nullptr)();
    lock.lock();
  }
  lock.unlock();
  work_ended();
}

}  // namespace ferry::testing
