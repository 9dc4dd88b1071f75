#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "drivers/kafka/client.hpp"

namespace ferry::kafka {

/// The answer to a step that made a copy.
struct Copied {
  Token token{};
  std::uint64_t ticket = 0;
  PublishResult result{};
};

/// All that other threads have told a subscription's thread since it last looked.
struct Mail {
  std::vector<Step> steps{};
  std::vector<Copied> copied{};
  bool fetched = false;  ///< One of librdkafka's queues is no longer empty.
  bool fetching = false;
  std::optional<Deadline> close_by{};
};

/// The only way in to a subscription's thread.
class Mailbox {
 public:
  /// Calls `write` on the waiting mail. librdkafka calls this with its locks held, so `write` must
  /// not call librdkafka.
  template <class Write>
  void post(Write write) {
    std::unique_lock lock(mutex_);
    write(mail_);
    const bool first = !std::exchange(unread_, true);
    lock.unlock();
    if (first) arrived_.notify_one();
  }

  /// Posts whenever `queue` stops being empty, for as long as its handle lives.
  void watch(rd_kafka_queue_t* queue) {
    const auto on_fetched = [](rd_kafka_t* /*client*/, void* self) {
      static_cast<Mailbox*>(self)->post([](Mail& mail) { mail.fetched = true; });
    };
    rd_kafka_queue_cb_event_enable(queue, on_fetched, this);
  }

  /// Waits for mail, no later than `until`. `into` brings its vectors back to be used again.
  void collect(Mail& into, Deadline until) {
    into.steps.clear();
    into.copied.clear();
    std::unique_lock lock(mutex_);
    arrived_.wait_until(lock, until, [this] { return unread_; });
    unread_ = false;
    into.steps.swap(mail_.steps);
    into.copied.swap(mail_.copied);
    into.fetched = std::exchange(mail_.fetched, false);
    into.fetching = mail_.fetching;
    into.close_by = mail_.close_by;
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  Mail mail_;
  bool unread_ = false;
};

}  // namespace ferry::kafka
