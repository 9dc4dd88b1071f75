#include "policy/suspicion.hpp"

#include <algorithm>
#include <utility>

namespace ferry::policy {

Suspicion::Suspicion(const Plan& plan)
    : enabled_(plan.can.crash_marks && plan.options.crash_limit > 0 && !plan.options.at_most_once),
      // Where retries are returns too, only those past the last attempt are unexplained.
      least_returns_(plan.can.counts_attempts
                         ? std::max<std::uint32_t>(least_returns, plan.spec.max_attempts)
                         : least_returns),
      capacity_(2 * plan.spec.prefetch) {}

void Suspicion::note_given_back(const std::string& id) {
  if (!enabled_) return;
  if (newer_.size() >= capacity_) older_ = std::exchange(newer_, {});
  newer_.insert(std::hash<std::string>()(id));
}

bool Suspicion::was_given_back(const std::string& id) const {
  const std::size_t hash = std::hash<std::string>()(id);
  return newer_.contains(hash) || older_.contains(hash);
}

}  // namespace ferry::policy
