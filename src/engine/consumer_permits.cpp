// How a consumer takes turns with the others of its app.

#include <utility>

#include "engine/consumer.hpp"

namespace ferry::engine {

bool Consumer::obtain(Permit& permit) {
  if (!permit.gate || permit.held) return true;
  if (permit.awaited) return false;
  permit.held = permit.gate->enter([weak = weak_from_this(), &permit, &gate = *permit.gate] {
    const auto self = weak.lock();
    if (!self) return gate.leave();
    Lock lock(self->mutex_);
    permit.awaited = false;
    permit.held = true;
    self->react(lock);
  });
  permit.awaited = !permit.held;
  return permit.held;
}

void Consumer::give_up(Lock& lock, Permit& permit) {
  if (!permit.gate) return;
  lock.unlock();
  permit.gate->leave();
  lock.lock();
}

/// The permit is given up after each trial, so that other consumers get their turn.
void Consumer::tend_trials(Lock& lock) {
  while (true) {
    if (!trial_opened_ && !detached_ && flow_->wants_trial() && obtain(trial_)) {
      trial_.held = trial_opened_ = true;
      flow_->open_trial();
    }
    if (flow_->in_trial()) flow_->advance_trial();
    if (!trial_.held || (flow_->in_trial() && !detached_)) return;
    trial_.held = trial_opened_ = false;
    give_up(lock, trial_);
  }
}

}  // namespace ferry::engine
