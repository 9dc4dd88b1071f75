#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include <ferry/subscription.hpp>

#include "drivers/sqs/queues.hpp"
#include "drivers/sqs/receive_planner.hpp"
#include "drivers/sqs/service.hpp"
#include "drivers/sqs/uncounted_receives.hpp"

namespace ferry::sqs {

/// A subscription's state, which lives on the loop. Requests and timers keep it alive, so that what
/// arrives after it has closed is still given back. receiving.cpp and settling.cpp are its halves.
class Consumer : public std::enable_shared_from_this<Consumer> {
 public:
  Consumer(Service& service, ConsumerPlan plan, Receiver& receiver);

  void start();
  void set_fetching(bool fetching);
  void settle(Step step);
  void extend(Token token);
  void close(Deadline deadline, std::function<void()> closed);

 private:
  /// A message that SQS hides for us.
  struct Held {
    Token token{};
    std::shared_ptr<const Envelope> message{};
    std::string message_id{};
    std::string receipt{};
    int receive_count = 1;
    /// A step on one message can bring another that has the same: its FIFO group, or else its id.
    std::string kin{};
    Deadline received_at{};  ///< The same for all that one receive brought.
    Deadline lease_ends{};
    bool lost = false;
    bool extending = false;
    bool stray_renewal = false;  ///< One went unanswered, and may still be on its way to SQS.
    std::optional<Step> final_step{};
  };
  using HeldPtr = std::shared_ptr<Held>;

  struct Answer {
    HeldPtr held;
    StepResult result;
    bool finishes = false;
  };

  void advance_by(Deadline due);
  void advance();
  void receive();
  void on_received(const ReceivePlanner::Receive& receive, Reply reply);
  HeldPtr accept(Arrival arrival, Deadline now);
  void deliver();
  [[nodiscard]] bool has_room_to_fetch() const { return fetching_ && held_ < plan_.window; }
  void check_link();
  void set_link(Link link, const std::string& cause);
  void finish_closing();

  void report();
  void start_copy(const HeldPtr& held, const Step& step);
  void start_marking(const HeldPtr& held, const Step& step);
  void start_final(const HeldPtr& held);
  void answer(const HeldPtr& held, const Step& step, StepStatus status, std::string error = {},
              int marks = 0);
  void on_extended(const HeldPtr& held, Deadline lease_ends, const Reply& reply);
  void keep_postponed(const HeldPtr& held, Deadline until, Deadline strays_expire);
  void watch_leases();
  void lose(Held& held);
  void give_back(const Held& held);
  /// Sends an entry that nobody waits for but `close`. If it fails, the lease runs out.
  void chore(Batcher& batcher, Fields fields);
  [[nodiscard]] std::chrono::seconds release_delay() const;
  [[nodiscard]] Deadline step_deadline() const;
  /// `wanted`, or what is left of the time for which SQS will hide the message.
  static std::chrono::seconds visibility_for(const Held& held, Duration wanted);

  Service& service_;
  const ConsumerPlan plan_;
  Receiver* receiver_;  ///< Null once closing has begun.
  ReceivePlanner planner_;
  Alarm alarm_;
  Alarm lease_alarm_;
  Alarm link_alarm_;
  bool fetching_ = false;
  std::optional<Deadline> throttled_since_;
  std::optional<Link> link_;

  /// Each receive's messages, until no step that may have brought them is unreported.
  std::list<std::vector<HeldPtr>> arrived_;
  std::map<std::uint64_t, HeldPtr> delivered_;
  std::unordered_map<std::string, HeldPtr> by_message_id_;
  std::size_t held_ = 0;  ///< Arrived or delivered.
  std::uint64_t last_token_ = 0;
  UncountedReceives uncounted_;

  std::multiset<std::string> kin_of_open_steps_;
  std::vector<Answer> answers_;
  std::set<std::uint64_t> to_recall_;
  std::size_t chores_ = 0;

  std::function<void()> closed_;
  Deadline await_receives_until_{};
  Deadline close_by_{};
};

}  // namespace ferry::sqs
