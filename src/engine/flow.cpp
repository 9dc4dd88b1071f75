#include "engine/flow.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/prefetch.hpp"
#include "core/random.hpp"
#include "policy/copies.hpp"

namespace ferry::engine {
namespace {

Job& pop(std::deque<Job*>& queue) {
  Job& job = *queue.front();
  queue.pop_front();
  return job;
}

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
      lanes_(plan_.ordering, plan_.can.blocks_keys) {}

void Flow::admit(Delivery& delivery, Timestamp received_at) {
  Job& job = jobs_.acquire();
  job.envelope = std::move(delivery.message);
  if (job.envelope->id.empty()) job.envelope = with_new_id(*job.envelope);
  job.token = delivery.token;
  job.position = delivery.position;
  job.received_at = received_at;
  job.attempt = job.stored_attempt = delivery.broker_attempt
                                         ? *delivery.broker_attempt
                                         : policy::attempt_of(*job.envelope, plan_.names);
  job.redelivered = delivery.redeliveries > 0 || job.attempt > 1;

  const bool goes_straight_back = !wants_messages() && plan_.ordering == Ordering::none;
  if (plan_.derives() && !goes_straight_back) {
    job.stage = Stage::unread;
    unread_.push_back(&job);
    lanes_.expect(job);
  } else {
    enter(job);
  }
}

Job& Flow::start_reading() {
  Job& job = pop(unread_);
  job.stage = Stage::reading;
  reading_ = true;
  return job;
}

void Flow::finish_reading(Job& job, std::shared_ptr<const Envelope> envelope) {
  reading_ = false;
  job.envelope = std::move(envelope);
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
  if (draining_ || (paused_ && plan_.ordering == Ordering::none)) {
    hand_back(job);
  } else {
    job.stage = Stage::ready;
    ready_.push_back(&job);
  }
}

Job* Flow::start_next() {
  const bool cleared = !cleared_.empty();
  Job& job = pop(cleared ? cleared_ : ready_);
  if (!cleared) ++slots_used_;
  if (!cleared && plan_.options.at_most_once) {
    send(job, Action::ack);
    job.stage = Stage::clearing;
    urgent_ = true;
    return nullptr;
  }
  job.stage = Stage::running;
  ++running_;
  if (!ready_.empty()) {
    const std::string& next_body = ready_.front()->envelope->body;
    core::prefetch(next_body.data(), next_body.size());
  }
  job.handler = plan_.handler_for(job.envelope->type);
  if (job.handler != nullptr && job.handler->timeout) {
    set_alarm(job, clock_.now() + *job.handler->timeout);
  }
  return &job;
}

void Flow::pause() {
  paused_ = true;
  if (plan_.ordering != Ordering::none) return;
  withdraw([](const Job& job) { return job.stage == Stage::unread || job.stage == Stage::ready; });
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
  note_reading_progress();
}

std::optional<Clock::TimePoint> Flow::next_alarm() const {
  if (alarms_.empty()) return std::nullopt;
  return alarms_.begin()->first;
}

std::vector<Overdue> Flow::ring_alarms() {
  std::vector<Overdue> timed_out;
  const auto now = clock_.now();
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
  if (wants_messages() && ready_.empty() && slots_used_ < plan_.concurrency &&
      held() >= plan_.spec.prefetch) {
    status.stalled = std::ranges::count(jobs_.in_order(), Stage::behind, &Job::stage) > 0;
  }
  return status;
}

}  // namespace ferry::engine
