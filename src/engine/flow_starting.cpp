#include "core/prefetch.hpp"
#include "engine/flow.hpp"

namespace ferry::engine {

bool Flow::batch_is_next() const {
  if (!plan_.batches) return false;
  if (in_trial_) return accused_->handler != nullptr && accused_->handler->batch;
  const Job* head = gatherings_.first_due();
  return head != nullptr && (ready_.empty() || head->arrival < ready_.front()->arrival);
}

std::vector<Job*> Flow::start_batch() {
  std::vector<Job*> jobs = in_trial_ ? std::vector{accused_} : gatherings_.take();
  for (Job* job : jobs) {
    job->holds_slot = false;
    start(*job);
  }
  take_slot(*jobs.back(), jobs.size());
  return jobs;
}

Job* Flow::start_next() {
  if (in_trial_) {
    take_slot(*accused_, 1);
    start(*accused_);
    return accused_;
  }
  const bool cleared = !cleared_.empty();
  std::deque<Job*>& line = cleared ? cleared_ : ready_;
  Job& job = *line.front();
  line.pop_front();
  if (!cleared) take_slot(job, 1);
  if (!cleared && plan_.options.at_most_once) {
    send(job, Action::ack);
    job.stage = Stage::clearing;
    urgent_ = true;
    return nullptr;
  }
  if (!ready_.empty()) {
    const std::string& next_body = ready_.front()->envelope->body;
    core::prefetch(next_body.data(), next_body.size());
  }
  job.handler = job.unreadable ? nullptr : plan_.handler_for(job.envelope->type);
  start(job);
  return &job;
}

void Flow::take_slot(Job& job, std::size_t attempts) {
  ++slots_used_;
  job.holds_slot = true;
  if (!limiter_) return;
  const Clock::TimePoint now = clock_.now();
  if (const auto next = limiter_->start(now, attempts); next > now) next_start_ = next;
}

void Flow::start(Job& job) {
  job.stage = Stage::running;
  ++running_;
  job.probing = in_outage();
  job.started = clock_.now();
  if (job.handler != nullptr && job.handler->timeout) {
    set_alarm(job, job.started + *job.handler->timeout);
  }
}

/// A batch that fails is one failure. A message that no handler saw says nothing of an outage.
void Flow::tell_breaker(const Job& job, const DeliveryResult& result) {
  if (result.succeeded() && !job.for_another) return breaker_->succeeded();
  if (job.met_outage && !job.repeats_failure && breaker_->failed(clock_.now()))
    give_back_unstarted();
}

}  // namespace ferry::engine
