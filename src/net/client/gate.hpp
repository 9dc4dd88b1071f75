#pragma once

#include <functional>
#include <list>

#include "net/event_loop.hpp"
#include "net/stream.hpp"

// This folder is the frame of a driver whose broker answers requests: Redis and NATS use it. Except
// where a comment says otherwise, everything in it lives on one event loop's thread.

namespace ferry::net {

using Fault = StreamError;
using OnFault = std::function<void(const Fault&)>;
using Task = EventLoop::Task;

/// Holds tasks, in order and each until its deadline, while something is not ready.
class Gate {
 public:
  explicit Gate(EventLoop& loop) : loop_(loop) {}

  /// Runs `task` once the gate is open, which may be now. At `deadline`, `fail` learns why not.
  void pass(Deadline deadline, Task task, OnFault fail);

  void open();
  /// Those that wait go on waiting, unless only the user can mend the cause.
  void shut(const Fault& cause);
  /// Shuts the gate and fails all that wait.
  void turn_away(const Fault& cause);

  [[nodiscard]] bool is_open() const { return open_; }
  [[nodiscard]] const Fault& cause() const { return cause_; }

 private:
  struct Waiter {
    explicit Waiter(EventLoop& loop) : timeout(loop) {}
    Timer timeout;
    Task task;
    OnFault fail;
  };

  EventLoop& loop_;
  bool open_ = false;
  Fault cause_{"the broker did not answer in time"};
  std::list<Waiter> waiters_;
};

}  // namespace ferry::net
