#include <utility>

#include "engine/flow.hpp"

namespace ferry::engine {

void Flow::advance_trial() {
  if (accused_ != nullptr) return;
  if (suspects_.empty() || !wants_messages()) {
    in_trial_ = false;
  } else if (running_ > 0 || reading_ || steps_under_way_ > 0) {
    urgent_ = true;  // Or a crash would bring back what has been handled, under more suspicion.
  } else {
    accused_ = suspects_.front();
    suspects_.pop_front();
    accused_->handler =
        accused_->unreadable ? nullptr : plan_.handler_for(accused_->envelope->type);
    send_mark(*accused_, Action::mark);
  }
}

void Flow::send_mark(Job& job, Action action) {
  auto message = job.sealed ? job.sealed : job.envelope;
  if (job.id_source == IdSource::made_up) {
    // A driver may know a mark by the message's id, and this one changes with each delivery.
    Envelope anonymous = *message;
    anonymous.id.clear();
    message = std::make_shared<const Envelope>(std::move(anonymous));
  }
  send(job, action, {}, std::move(message));
}

/// A mark that failed may have been written all the same, so the trial goes on as if it had.
void Flow::mark_finished(Job& job, const StepResult& result) {
  if (job.copied) return send(job, Action::ack);
  if (job.action == Action::unmark) return close_trial(job);

  // If it has failed here and the process lives, any marks are left from an unmark that failed.
  job.crashes = job.attempt == job.stored_attempt ? result.marks : 0;
  if (job.crashes > plan_.options.crash_limit) {
    // It was condemned before, and crashed a hook or the error handler, so these see it no more.
    // Or its dead letter was refused, so the marks past the limit need not be crashes.
    pass_sentence(job, policy::crash_loop(plan_.options.crash_limit));
  } else if (job.recalled || !wants_messages()) {
    send_mark(job, Action::unmark);
  } else {
    job.stage = Stage::marked;
  }
}

/// Without its marks, a culprit whose dead letter is refused would be free to crash again.
void Flow::pass_sentence(Job& job, const DeliveryResult& result) {
  sentence_ = result;
  job.condemned = result.verdict == Verdict::dead_letter && result.reason == Reason::crash_loop &&
                  plan_.spec.dead_letters.enabled;
  job.condemned ? close_trial(job) : send_mark(job, Action::unmark);
}

void Flow::close_trial(Job& job) {
  in_trial_ = false;
  accused_ = nullptr;
  if (const auto sentence = std::exchange(sentence_, std::nullopt)) return settle(job, *sentence);
  job.recalled ? hand_back(job) : make_ready(job);
}

}  // namespace ferry::engine
