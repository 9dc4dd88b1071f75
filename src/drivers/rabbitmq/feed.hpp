#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "drivers/rabbitmq/marks.hpp"
#include "drivers/rabbitmq/runtime.hpp"
#include "drivers/rabbitmq/unacked.hpp"

namespace ferry::rabbitmq {

/// One consumer's channel, which it opens again whenever it is lost. It lives on the loop's thread.
class Feed final : public std::enable_shared_from_this<Feed>, private Channel::Listener {
 public:
  using Started = std::function<void(std::optional<Fault>)>;

  Feed(Runtime& runtime, const QueueSpec& spec, Layout layout, Receiver& receiver);

  /// Calls `started` once, by `deadline`. After a fault the feed only needs closing.
  void start(Deadline deadline, Started started);
  void set_fetching(bool fetching);
  void settle(const std::vector<Step>& steps);
  /// Calls `closed` by `deadline`. The feed may then be destroyed on any thread.
  void close(Deadline deadline, std::function<void()> closed);

  /// From any thread.
  [[nodiscard]] SubscriptionInfo info() const;
  /// Once it has closed. See `Subscription::unconfirmed_acks`.
  [[nodiscard]] std::size_t unconfirmed_acks() const { return lost_acks_; }

 private:
  enum class Consuming { not_ready, off, starting, on, stopping };

  /// What is lost with the channel.
  struct Attachment {
    Consuming consuming = Consuming::not_ready;
    std::string consumer_tag{};
    int consumers_started = 0;
    Unacked unacked{};
    std::vector<Delivery> arrived{};  ///< Not handed over yet.
    std::size_t handed_over = 0;      ///< And not finished.
    std::vector<std::uint64_t> kept_in_place{};
    std::deque<Step> marks_behind_acks{};  ///< Each awaits an answer from the queue.
    std::size_t unconfirmed_acks = 0;
    std::size_t acks_asked_about = 0;  ///< Of those, the ones that the next answer confirms.
  };

  void on_open() override;
  void on_method(const Method& method) override;
  void on_content(Content& content) override;
  void on_closed(const Fault& fault) override;

  void attach(Deadline deadline);
  void learn(const Findings& findings);
  void detach();
  void report(Link link, const std::string& cause = {});
  void steer();
  void resume();
  void consume();
  void await_answer(Consuming state);

  void set_window();
  void confirm_acks_soon();
  void ask_queue();
  void begin_mark(Step step);
  void write_next_mark();
  void unmark(const Step& step);
  void await_acks();
  void answer(StepResult result);
  void release(std::uint64_t tag);
  [[nodiscard]] Publication copy_for(const Step& step) const;
  void publish_copies(std::vector<Publication> copies, std::vector<std::uint64_t> tickets);
  void mend_queues();
  void hand_over_soon();
  void hand_over();

  Runtime& runtime_;
  const Layout layout_;
  const std::size_t window_;
  const bool ordered_;
  Receiver* receiver_;  ///< Null once closing has begun.
  Started started_;
  std::function<void()> closed_;

  std::atomic<bool> release_by_copy_ = false;
  std::map<Duration, std::string> delay_queues_;  ///< Those of the layout that can be trusted.
  bool fetching_ = false;
  Link link_ = Link::down;
  std::string cause_;

  std::optional<Declarer> declarer_;
  std::optional<Channel> channel_;
  std::optional<net::Timer> timer_;
  std::optional<net::Timer> acks_timer_;
  std::optional<net::Timer> confirm_timer_;
  Marks marks_;
  Pacer pacer_;
  std::uint64_t epoch_ = 1;
  std::size_t first_window_left_ = window_;  ///< Of the first channel.
  Attachment now_;
  Deadline learnt_at_{};
  std::size_t lost_acks_ = 0;  ///< Unconfirmed when their channel went.
  std::vector<StepResult> results_;
  bool hand_over_posted_ = false;
  Pool pool_;
};

}  // namespace ferry::rabbitmq
