#include "engine/lanes.hpp"

#include <algorithm>
#include <utility>

namespace ferry::engine {
namespace {

/// Ends the line just before `job`.
void cut_before(Lane& lane, const Job& job) {
  lane.last = nullptr;
  Job** link = &lane.first;
  for (; *link != &job; link = &(*link)->next_in_lane) lane.last = *link;
  *link = nullptr;
}

}  // namespace

Lanes::Place Lanes::join(Job& job) {
  Lane* lane = job.lane = lane_for(job);
  if (lane == nullptr) return Place::first;
  if (!in_turn(*lane, job.envelope->id)) {
    job.turned_back = true;
    ++lane->returning;
    return Place::out_of_turn;
  }
  Job* ahead = std::exchange(lane->last, &job);
  (ahead == nullptr ? lane->first : ahead->next_in_lane) = &job;
  return ahead == nullptr ? Place::first : Place::behind;
}

Job* Lanes::leave(Job& job) {
  Lane* lane = std::exchange(job.lane, nullptr);
  if (lane == nullptr) return nullptr;
  Job* promoted = nullptr;
  if (std::exchange(job.turned_back, false)) {
    if (--lane->returning == 0) lane->owed.clear();
  } else {
    promoted = lane->first = std::exchange(job.next_in_lane, nullptr);
    if (promoted == nullptr) lane->last = nullptr;
  }
  if (lane->first == nullptr && lane->returning == 0) lanes_.erase(lanes_.find(*lane->name));
  return promoted;
}

std::vector<Job*> Lanes::turn_back(Job& job) {
  if (job.lane == nullptr || job.turned_back) return {&job};
  Lane& lane = *job.lane;
  cut_before(lane, job);
  std::vector<Job*> jobs;
  std::vector<std::string> ids;
  for (Job* next = &job; next != nullptr; next = std::exchange(next->next_in_lane, nullptr)) {
    next->turned_back = true;
    jobs.push_back(next);
    if (guards_turns_) ids.push_back(next->envelope->id);
  }
  lane.returning += jobs.size();
  lane.owed.insert(lane.owed.begin(), ids.begin(), ids.end());
  return jobs;
}

Lane* Lanes::lane_for(const Job& job) {
  const auto named = [this](const std::string& name) {
    auto& [stored_name, lane] = *lanes_.try_emplace(name).first;
    lane.name = &stored_name;
    return &lane;
  };
  if (ordering_ == Ordering::key && job.envelope->key) return named(*job.envelope->key);
  if (ordering_ == Ordering::partition && job.position) {
    return named(std::to_string(job.position->partition));
  }
  return nullptr;
}

// Until the broker has heard that messages are going back, it may send later ones of their key.
// Those must go back too. The one that is owed first stays, or the exchange might never end.
bool Lanes::in_turn(Lane& lane, const std::string& id) const {
  if (!guards_turns_ || lane.returning == 0) return true;
  const auto owed = std::ranges::find(lane.owed, id);
  if (owed == lane.owed.end()) {
    lane.owed.push_back(id);
    return false;
  }
  if (owed != lane.owed.begin()) return false;
  lane.owed.erase(owed);
  return true;
}

}  // namespace ferry::engine
