#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>

#include <ferry/clock.hpp>
#include <ferry/options.hpp>

namespace ferry::engine {

/// What a connection's publishes share: the bound on how much is under way, and the thread that
/// runs their callbacks, which a driver's must not.
class PublishDesk {
 public:
  struct Load {
    std::size_t messages = 0;
    std::size_t bytes = 0;
  };

  PublishDesk(const Options& options, Logger app_logger, std::shared_ptr<Clock> clock);

  /// Waits for room. Returns false if none came by `deadline`.
  bool admit(Load load, Deadline deadline);
  /// The broker has answered. The room stays taken until `release`, which bounds the callbacks too.
  void answered(Load load);
  void release(Load load);
  /// Waits for every publish and its callbacks. Returns how many have not been answered.
  std::size_t flush(Deadline deadline);
  /// Waits for the callbacks of what has been answered. Returns false if one outlasts `deadline`.
  bool await_callbacks(Deadline deadline);

  /// Runs `task` on the desk's thread, after those posted before it.
  void post(std::function<void()> task);

  const Logger logger;
  const decltype(Hooks::on_publish) listeners;

 private:
  const Load capacity_;
  const std::shared_ptr<Clock> clock_;
  const std::shared_ptr<Clock> thread_ = real_clock();

  std::mutex mutex_;
  std::condition_variable released_;
  Load taken_;
  std::size_t unanswered_ = 0;
};

}  // namespace ferry::engine
