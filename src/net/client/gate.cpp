#include "net/client/gate.hpp"

#include <utility>

namespace ferry::net {

void Gate::pass(Deadline deadline, Task task, OnFault fail) {
  if (open_) return task();
  const auto waiter = waiters_.emplace(waiters_.end(), loop_);
  waiter->task = std::move(task);
  waiter->fail = std::move(fail);
  waiter->timeout.start(deadline, [this, waiter] {
    const auto report = std::move(waiter->fail);
    waiters_.erase(waiter);
    report(Fault(cause_));
  });
}

void Gate::open() {
  open_ = true;
  while (open_ && !waiters_.empty()) {
    const auto task = std::move(waiters_.front().task);
    waiters_.pop_front();
    task();
  }
}

void Gate::shut(const Fault& cause) {
  if (cause.configuration) return turn_away(cause);
  open_ = false;
  cause_ = cause;
}

void Gate::turn_away(const Fault& cause) {
  open_ = false;
  cause_ = cause;
  for (const auto& waiter : std::exchange(waiters_, {})) waiter.fail(cause);
}

}  // namespace ferry::net
