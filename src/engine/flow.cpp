#include "engine/flow.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/random.hpp"
#include "policy/copies.hpp"

namespace ferry::engine {
namespace {

std::shared_ptr<const Envelope> with_new_id(Envelope envelope) {
  envelope.id = core::new_id();
  return std::make_shared<const Envelope>(std::move(envelope));
}

Overdue overdue(Job& job) {
  return {job.envelope->id, job.scope.stop_source()};
}

}  // namespace

Flow::Flow(const Station& station, const Clock& clock)
    : plan_(station.plan),
      clock_(clock),
      jobs_(station),
      lanes_(plan_.ordering, plan_.can.blocks_keys),
      limiter_(plan_.options.rate_limit),
      breaker_(plan_.options.circuit_breaker),
      suspicion_(plan_) {}

void Flow::admit(Delivery& delivery, Timestamp received_at) {
  Job& job = jobs_.acquire();
  job.envelope = std::move(delivery.message);
  job.id_source = job.envelope->id.empty() ? IdSource::made_up : IdSource::message;
  if (job.id_source == IdSource::made_up) job.envelope = with_new_id(*job.envelope);
  job.token = delivery.token;
  job.position = delivery.position;
  job.received_at = received_at;
  job.attempt = job.stored_attempt = delivery.broker_attempt
                                         ? *delivery.broker_attempt
                                         : policy::attempt_of(*job.envelope, plan_.names);
  job.redelivered = delivery.redeliveries > 0 || delivery.suspect || job.attempt > 1;
  job.suspect = suspicion_.falls_on(delivery, job.envelope->id);
  job.crashes = 0;

  const bool goes_straight_back = !wants_messages() && plan_.ordering == Ordering::none;
  if (plan_.reads() && !goes_straight_back) {
    job.stage = Stage::unread;
    unread_.push_back(&job);
    lanes_.expect(job);
  } else {
    enter(job);
  }
}

Job& Flow::start_reading() {
  Job& job = *unread_.front();
  unread_.pop_front();
  job.stage = Stage::reading;
  reading_ = true;
  return job;
}

void Flow::finish_reading(Job& job, Reading reading) {
  reading_ = false;
  job.envelope = std::move(reading.envelope);
  job.sealed = std::move(reading.sealed);
  if (job.recalled) {
    release(job);
  } else {
    enter(job);
  }
  note_reading_progress();
}

void Flow::note_reading_progress() {
  if (reading_) return;
  lanes_.joined_before(unread_.empty() ? std::numeric_limits<std::uint64_t>::max()
                                       : unread_.front()->arrival);
}

void Flow::enter(Job& job) {
  const Lanes::Place place = lanes_.join(job);
  job.keeps_place =
      job.lane != nullptr && plan_.ordering == Ordering::key && !plan_.can.blocks_keys;
  switch (place) {
    case Lanes::Place::first:
      make_ready(job);
      break;
    case Lanes::Place::behind:
      job.stage = Stage::behind;
      break;
    case Lanes::Place::out_of_turn:
      release(job);
      break;
  }
}

void Flow::make_ready(Job& job) {
  if (draining_ || (is_holding_off() && plan_.ordering == Ordering::none)) return hand_back(job);
  job.stage = Stage::ready;
  if (job.suspect) return suspects_.push_back(&job);
  if (plan_.batches) {
    job.handler = job.unreadable ? nullptr : plan_.handler_for(job.envelope->type);
    if (job.handler != nullptr && job.handler->batch) return gatherings_.add(job, clock_.now());
  }
  ready_.push_back(&job);
}

void Flow::pause() {
  paused_ = true;
  give_back_unstarted();
}

void Flow::give_back_unstarted() {
  const bool ordered = plan_.ordering != Ordering::none;
  withdraw([&](const Job& job) {
    return job.stage == Stage::marked ||
           (!ordered && (job.stage == Stage::unread || job.stage == Stage::ready));
  });
}

void Flow::drain() {
  draining_ = true;
  // Ordered jobs go back with the first of their lane, so none is handled elsewhere while it runs.
  const bool ordered = plan_.ordering != Ordering::none;
  withdraw([&](const Job& job) {
    return job.stage != Stage::behind && (job.stage != Stage::unread || !ordered);
  });
}

void Flow::abandon() {
  unread_.clear();
  cleared_.clear();
}

void Flow::recall(const std::function<bool(Token)>& wanted) {
  for (Job* job : jobs_.in_order()) job->recalled = job->recalled || wanted(job->token);
  withdraw([](const Job& job) { return job.recalled; });
  // What was behind a job that cannot go back yet must not overtake the job's next delivery.
  // The job itself stays first in its lane, so that the two deliveries cannot overlap.
  for (Job* job : jobs_.in_order()) {
    if (job->lane == nullptr || job->turned_back || !wanted(job->token)) continue;
    if (job->next_in_lane != nullptr) release(*job->next_in_lane);
    lanes_.expect_again(*job);
  }
}

/// Gives back the chosen jobs that are not with a worker or the broker.
void Flow::withdraw(const std::function<bool(const Job&)>& chosen) {
  for (Job* job : jobs_.in_order()) {
    if (!chosen(*job)) continue;
    switch (job->stage) {
      case Stage::waiting:
        --waiting_;
        cancel_alarm(*job);
        hand_back(*job);
        break;
      case Stage::cooling:
        cancel_alarm(*job);
        release(*job);
        break;
      case Stage::marked:
        send_mark(*job, Action::unmark);
        break;
      case Stage::behind:
        release(*job);
        break;
      case Stage::unread:
      case Stage::ready:
        hand_back(*job);
        break;
      default:
        break;
    }
  }
  std::erase_if(unread_, [](const Job* job) { return job->stage != Stage::unread; });
  std::erase_if(ready_, [](const Job* job) { return job->stage != Stage::ready; });
  std::erase_if(suspects_, [](const Job* job) { return job->stage != Stage::ready; });
  gatherings_.prune();
  note_reading_progress();
}

std::optional<Clock::TimePoint> Flow::next_alarm() const {
  std::optional<Clock::TimePoint> next = next_start_;
  const auto consider = [&](std::optional<Clock::TimePoint> due) {
    if (due && (!next || *due < *next)) next = due;
  };
  if (!alarms_.empty()) consider(alarms_.begin()->first);
  if (plan_.batches) consider(gatherings_.next_alarm());
  if (circuit_is_open()) consider(breaker_->open_until());
  return next;
}

std::vector<Overdue> Flow::ring_alarms() {
  std::vector<Overdue> timed_out;
  const auto now = clock_.now();
  gatherings_.tick(now);
  if (breaker_) breaker_->tick(now);
  if (next_start_ && *next_start_ <= now) next_start_.reset();
  while (!alarms_.empty() && alarms_.begin()->first <= now) {
    Job& job = *alarms_.begin()->second;
    cancel_alarm(job);
    if (job.stage == Stage::running) {
      timed_out.push_back(overdue(job));
    } else if (job.stage == Stage::waiting) {
      --waiting_;
      make_ready(job);
    } else {
      after_cooling(job);
    }
  }
  return timed_out;
}

void Flow::set_alarm(Job& job, Clock::TimePoint due) {
  job.alarm = alarms_.emplace(due, &job);
}

void Flow::cancel_alarm(Job& job) {
  if (job.alarm) alarms_.erase(*std::exchange(job.alarm, std::nullopt));
}

std::vector<Overdue> Flow::still_running() {
  std::vector<Overdue> running;
  for (Job* job : jobs_.in_order()) {
    if (job->stage == Stage::running) running.push_back(overdue(*job));
  }
  return running;
}

ConsumerStatus Flow::status() {
  ConsumerStatus status = counts_;
  status.in_flight = held();
  status.running = running_;
  status.circuit_open = in_outage();
  const Clock::TimePoint now = clock_.now();
  status.stuck = jobs_.count_if([&](const Job& job) {
    if (job.stage != Stage::running) return false;
    const auto timeout = job.handler != nullptr ? job.handler->timeout : std::nullopt;
    return now - job.started >= timeout.value_or(Duration()) + plan_.options.stuck_after;
  });
  if (wants_messages() && ready_.empty() && slots_used_ < plan_.concurrency &&
      held() >= plan_.spec.prefetch) {
    status.stalled = jobs_.count_if([](const Job& job) { return job.stage == Stage::behind; }) > 0;
  }
  return status;
}

}  // namespace ferry::engine
