#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <ferry/consumer.hpp>

#include "engine/gatherings.hpp"
#include "engine/job.hpp"
#include "engine/lanes.hpp"
#include "policy/suspicion.hpp"
#include "policy/throttle.hpp"

namespace ferry::engine {

/// A step that did not work, for the log.
struct Setback {
  std::string id;
  Action action;
  StepStatus status;
  std::string error;
};

/// A handler that should be asked to stop.
struct Overdue {
  std::string id;
  std::stop_source stop;
};

/// The state machine of one consumer's deliveries: what runs next, and what the broker is asked to
/// do. It has no thread, lock or I/O, and runs no user code. flow.cpp holds a job until it is
/// ready, flow_starting.cpp starts it, and flow_settling.cpp takes it from its handler on.
/// flow_trials.cpp runs the suspects of crashes.
class Flow {
 public:
  Flow(const Station& station, const Clock& clock);

  // From the broker.

  void release_by_copy() { release_by_copy_ = true; }
  void admit(Delivery& delivery, Timestamp received_at);
  std::optional<Setback> step_finished(const StepResult& result);
  void recall(const std::function<bool(Token)>& wanted);

  // For workers.

  /// Messages are read one at a time, so that they reach their lanes in order.
  [[nodiscard]] bool can_read() const { return !reading_ && !unread_.empty() && !in_trial_; }
  [[nodiscard]] bool has_unread() const { return reading_ || !unread_.empty(); }
  Job& start_reading();
  void finish_reading(Job& job, Reading reading);

  [[nodiscard]] bool can_start() const {
    if (in_trial_) return accused_ != nullptr && accused_->stage == Stage::marked;
    return !cleared_.empty() || ((!ready_.empty() || has_batch_due()) && may_start());
  }
  /// Whether what can start is a batch, and so a matter for `start_batch`.
  [[nodiscard]] bool batch_is_next() const;
  std::vector<Job*> start_batch();
  /// Null if the job must be acked before it runs. It then comes up again.
  Job* start_next();
  void finish(Job& job, const DeliveryResult& result);

  // A trial runs one suspect alone: all else finishes, and is settled; the suspect is marked; it
  // runs; its mark is removed. So a mark that is found later proves a crash.

  [[nodiscard]] bool wants_trial() const {
    return !suspects_.empty() && !in_trial_ && wants_messages() && !next_start_;
  }
  void open_trial() { in_trial_ = true; }
  /// Call it after any change while a trial is open.
  void advance_trial();
  [[nodiscard]] bool in_trial() const { return in_trial_; }

  // From the clock and the user.

  [[nodiscard]] std::optional<Clock::TimePoint> next_alarm() const;
  /// Returns the handlers that have timed out.
  std::vector<Overdue> ring_alarms();
  void pause();
  void resume() { paused_ = false; }
  void drain();
  /// Starts nothing more, not even what was acked already. For when the subscription has closed.
  void abandon();

  // For the broker.

  [[nodiscard]] bool wants_messages() const { return !is_holding_off() && !draining_; }
  [[nodiscard]] bool has_steps() const { return !steps_.empty(); }
  /// Whether the steps should go now. Otherwise they are acks, and more will soon join them.
  [[nodiscard]] bool steps_are_urgent() const;
  /// Swaps the steps with the empty `into`, so that both keep their capacity.
  void take_steps(std::vector<Step>& into);
  std::vector<Token> leases();

  [[nodiscard]] std::size_t held() const { return jobs_.held(); }
  [[nodiscard]] std::size_t running() const { return running_; }
  std::vector<Overdue> still_running();
  /// How many deliveries have gone since the drain began without their settlement being stored.
  [[nodiscard]] std::size_t lost_in_drain() const { return lost_in_drain_; }
  /// When the last retry that this consumer stored falls due.
  [[nodiscard]] Clock::TimePoint last_retry_due() const { return last_retry_due_; }
  /// From when the breaker trips until a message succeeds.
  [[nodiscard]] bool in_outage() const {
    return breaker_ && breaker_->state() != policy::Breaker::State::closed;
  }
  [[nodiscard]] bool is_holding_off() const { return paused_ || circuit_is_open(); }
  /// The counts alone.
  ConsumerStatus status();

 private:
  void note_reading_progress();
  void enter(Job& job);
  void make_ready(Job& job);
  void give_back_unstarted();
  void withdraw(const std::function<bool(const Job&)>& chosen);
  void set_alarm(Job& job, Clock::TimePoint due);
  void cancel_alarm(Job& job);

  [[nodiscard]] bool circuit_is_open() const {
    return breaker_ && breaker_->state() == policy::Breaker::State::open;
  }
  [[nodiscard]] bool has_batch_due() const {
    return plan_.batches && gatherings_.first_due() != nullptr;
  }
  [[nodiscard]] bool may_start() const {
    return !is_holding_off() && !next_start_ && slots_used_ < (in_outage() ? 1 : plan_.concurrency);
  }
  void take_slot(Job& job, std::size_t attempts);
  void start(Job& job);
  void tell_breaker(const Job& job, const DeliveryResult& result);

  void mark_finished(Job& job, const StepResult& result);
  void send_mark(Job& job, Action action);
  void close_trial(Job& job);
  void pass_sentence(Job& job, const DeliveryResult& result);

  void settle(Job& job, const DeliveryResult& result);
  void retry(Job& job, Duration delay);
  void wait_here(Job& job, Duration delay);
  void hand_back(Job& job);
  void store_retry(Job& job, Duration delay);
  void release(Job& job);
  void dead_letter(Job& job, const DeliveryResult& result);
  void cool(Job& job);
  void after_cooling(Job& job);
  void send(Job& job, Action action, Duration delay = {},
            std::shared_ptr<const Envelope> copy = {});
  void step_done(Job& job);
  void step_failed(Job& job, StepStatus status);
  void count(const Job& job);
  void leave_lane(Job& job);
  void release_those_behind(Job& job);
  void retire(Job& job);
  [[nodiscard]] Duration delay_left(const Job& job) const;

  const policy::Plan& plan_;
  const Clock& clock_;
  Jobs jobs_;
  Lanes lanes_;
  Alarms alarms_;
  Gatherings gatherings_;
  std::optional<policy::RateLimiter> limiter_;
  std::optional<Clock::TimePoint> next_start_;  ///< Set while the rate limit holds work back.
  std::optional<policy::Breaker> breaker_;

  std::deque<Job*> unread_;
  std::deque<Job*> ready_;
  std::deque<Job*> cleared_;
  std::size_t slots_used_ = 0;
  std::size_t running_ = 0;
  std::size_t waiting_ = 0;
  bool reading_ = false;
  bool paused_ = false;
  bool draining_ = false;
  bool release_by_copy_ = false;

  policy::Suspicion suspicion_;
  std::deque<Job*> suspects_;  ///< Those that are ready.
  bool in_trial_ = false;
  Job* accused_ = nullptr;
  std::optional<DeliveryResult> sentence_;  ///< What becomes of the accused once it is unmarked.

  std::size_t steps_under_way_ = 0;
  std::vector<Step> steps_;
  bool urgent_ = false;
  std::size_t lost_in_drain_ = 0;
  Clock::TimePoint last_retry_due_;
  ConsumerStatus counts_;
};

}  // namespace ferry::engine
