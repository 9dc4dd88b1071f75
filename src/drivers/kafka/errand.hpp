#pragma once

#include <future>
#include <thread>
#include <utility>

#include <ferry/time.hpp>

namespace ferry::kafka {

/// A thread that is waited for only until a deadline. Its work must own all that it uses.
class Errand {
 public:
  template <class Work>
  explicit Errand(Work work) {
    std::promise<void> ended;
    ended_ = ended.get_future();
    // Not a packaged_task, which would swallow what the work throws.
    thread_ = std::thread([work = std::move(work), ended = std::move(ended)]() mutable {
      work();
      ended.set_value();
    });
  }
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  ~Errand() {
    if (thread_.joinable()) thread_.detach();
  }

  void wait_until(Deadline deadline) {
    if (thread_.joinable() && ended_.wait_until(deadline) == std::future_status::ready) {
      thread_.join();
    }
  }

 private:
  std::future<void> ended_;
  std::thread thread_;
};

}  // namespace ferry::kafka
