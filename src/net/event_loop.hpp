#pragma once

#include <functional>
#include <memory>

#include <ferry/time.hpp>

namespace ferry::net {

/// A thread that runs tasks, timers and streams, one callback at a time. None may block or throw.
///
/// Use and destroy a loop's timers and streams on its thread, or after `stop`, and before the loop
/// itself goes.
class EventLoop {
 public:
  using Task = std::function<void()>;

  /// Starts the thread.
  EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  ~EventLoop();

  /// From any thread. Tasks run in the order posted, never within this call, and not after `stop`.
  void post(Task task);

  /// Waits for the callback under way, and ends the thread. Call it from one other thread.
  void stop();

  [[nodiscard]] bool on_loop_thread() const;

 private:
  friend class Timer;
  friend class Stream;
  struct State;
  std::unique_ptr<State> state_;
};

/// Runs one task later. Once it is cancelled, restarted or destroyed, that task never runs.
class Timer {
 public:
  explicit Timer(EventLoop& loop);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

  /// The task may restart or destroy the timer.
  void start(Deadline due, EventLoop::Task task);
  void start(Duration delay, EventLoop::Task task) {
    start(Deadline::clock::now() + delay, std::move(task));
  }
  void cancel();
  [[nodiscard]] bool pending() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ferry::net
