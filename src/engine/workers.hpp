#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace ferry::engine {

/// A consumer's threads. One is woken, or started, only when there is work and no other is looking
/// for it. Call every member but `join` with the consumer's mutex held.
class Workers {
 public:
  using Lock = std::unique_lock<std::mutex>;

  /// Marks a worker as busy with the user's code, and lets go of the mutex meanwhile.
  class Occupied {
   public:
    Occupied(Workers& workers, Lock& lock, bool may_block, bool more_work);
    ~Occupied();
    Occupied(const Occupied&) = delete;
    Occupied& operator=(const Occupied&) = delete;

   private:
    Workers& workers_;
    Lock& lock_;
    bool may_block_;
  };

  /// Starts the first thread, so that there is always one. Each runs `work` until it returns.
  void start(std::size_t limit, std::function<void()> work);
  /// Sees to it that a worker is looking for work, if one can be had.
  void summon();
  /// For a worker that found nothing to do. Returns false once the workers are dismissed.
  bool rest(Lock& lock);
  void dismiss();
  /// A dismissed worker calls this once it has run the last of the user's code.
  void note_ended() { ++ended_; }
  [[nodiscard]] bool have_ended() const { return ended_ == threads_.size(); }
  /// Waits for the dismissed workers to end.
  void join();

 private:
  void add_thread();

  std::function<void()> work_;
  std::vector<std::thread> threads_;
  std::condition_variable summoned_;
  std::size_t limit_ = 0;
  std::size_t looking_ = 0;
  std::size_t resting_ = 0;
  std::size_t blocking_ = 0;
  std::size_t summons_ = 0;
  std::size_t ended_ = 0;
  bool dismissed_ = false;
};

}  // namespace ferry::engine
