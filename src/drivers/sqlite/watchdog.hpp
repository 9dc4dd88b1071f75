#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include <ferry/time.hpp>

namespace ferry::sqlite {

/// Speaks for a thread that cannot, because it is in a call to a disk that does not respond.
class Watchdog {
 public:
  /// `on_stall` is called, on the watchdog's own thread, each second that work lasts past `limit`.
  Watchdog(Duration limit, std::function<void()> on_stall)
      : limit_(limit), on_stall_(std::move(on_stall)) {}

  // For the watched thread.

  void start() {
    if (!thread_.joinable()) thread_ = std::jthread([this](const auto& stop) { watch(stop); });
  }
  void working() { due_ = std::chrono::steady_clock::now() + limit_; }
  void resting() { due_ = Deadline::max(); }

 private:
  void watch(const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex);
    while (!stopped.wait_for(lock, stop, std::chrono::seconds(1),
                             [&] { return stop.stop_requested(); })) {
      if (std::chrono::steady_clock::now() > due_.load()) on_stall_();
    }
  }

  const Duration limit_;
  const std::function<void()> on_stall_;
  std::atomic<Deadline> due_ = Deadline::max();
  std::jthread thread_;
};

}  // namespace ferry::sqlite
