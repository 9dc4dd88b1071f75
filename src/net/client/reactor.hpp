#pragma once

#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <utility>
#include <variant>

#include <ferry/error.hpp>

#include "net/client/gate.hpp"

namespace ferry::net {

/// An event loop as other threads see it: one that may have been shut. Thread-safe.
class Reactor {
 public:
  EventLoop& loop() { return loop_; }

  /// Returns false, and drops `task`, if the loop is shut.
  bool post(Task task);
  /// Runs `task` and waits for it: on the loop, or here if the loop is shut.
  void run(const Task& task);
  /// Runs `last` after all that was posted, and ends the thread. A second call does nothing.
  void shut(const Task& last);

  /// Has the loop call `begin(succeed, fail)`, and waits for it to call one of the two.
  /// Throws `ConfigError` or `BrokerError`.
  template <typename Result, typename Begin>
  Result await(Deadline deadline, Begin begin) {
    using Outcome = std::variant<Result, Fault>;
    auto promise = std::make_shared<std::promise<Outcome>>();
    auto future = promise->get_future();
    const bool posted = post([promise, begin = std::move(begin)] {
      begin([promise](Result result) { promise->set_value(std::move(result)); },
            [promise](const Fault& fault) { promise->set_value(fault); });
    });
    if (!posted) throw BrokerError("the connection is closed");
    if (future.wait_until(deadline + time_to_explain) != std::future_status::ready) {
      throw BrokerError("the broker did not answer in time");
    }
    auto outcome = future.get();
    if (const auto* fault = std::get_if<Fault>(&outcome)) raise(*fault);
    return std::get<Result>(std::move(outcome));
  }

  /// Has the loop call `begin(done)`, and waits for `done` or the deadline.
  void linger(Deadline deadline, std::function<void(Task)> begin);

 private:
  /// What gives up on the loop at the deadline knows the cause, which is worth a moment's wait.
  static constexpr Duration time_to_explain{100};

  [[noreturn]] static void raise(const Fault& fault);

  std::mutex posting_;
  bool shut_ = false;
  std::mutex stopping_;
  EventLoop loop_;
};

}  // namespace ferry::net
