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
  if (!in_turn(*lane, job)) {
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
  if (std::exchange(job.turned_back, false)) {
    if (last_late_ == 0) {
      returned(*lane, job.arrival);
    } else {
      returns_.push_back({lane, job.arrival, last_late_});
    }
    return nullptr;
  }
  Job* promoted = lane->first = std::exchange(job.next_in_lane, nullptr);
  if (promoted == nullptr) lane->last = nullptr;
  forget_if_idle(*lane);
  return promoted;
}

std::vector<Job*> Lanes::turn_back(Job& job) {
  if (job.lane == nullptr || job.turned_back) return {&job};
  Lane& lane = *job.lane;
  cut_before(lane, job);
  std::vector<Job*> jobs;
  std::vector<Lane::Owed> owed;
  for (Job* next = &job; next != nullptr; next = std::exchange(next->next_in_lane, nullptr)) {
    next->turned_back = true;
    jobs.push_back(next);
    if (guards_turns_) owed.push_back({next->envelope->id, next->arrival});
  }
  lane.returning += jobs.size();
  lane.owed.insert(lane.owed.begin(), owed.begin(), owed.end());
  return jobs;
}

void Lanes::expect_again(const Job& job) const {
  if (!guards_turns_ || job.lane->returning == 0) return;
  job.lane->owed.insert(job.lane->owed.begin(), {job.envelope->id});
}

void Lanes::joined_before(std::uint64_t arrival) {
  if (last_late_ < arrival) last_late_ = 0;
  for (; !returns_.empty() && returns_.front().last_late < arrival; returns_.pop_front()) {
    returned(*returns_.front().lane, returns_.front().arrival);
  }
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

// Until the broker has heard that a message is going back, it may send later ones of its key, and
// those must go back too. One that it has heard of, and passes over, need not be waited for.
bool Lanes::in_turn(Lane& lane, const Job& job) const {
  if (!guards_turns_) return true;
  const std::string& id = job.envelope->id;
  const auto next = std::ranges::find_if(
      lane.owed, [&](const Lane::Owed& owed) { return owed.id == id || owed.arrival != 0; });
  if (next == lane.owed.end()) return true;
  if (next->id == id) {
    lane.owed.erase(next);
    return true;
  }
  const auto place = std::ranges::find(lane.owed, id, &Lane::Owed::id);
  (place == lane.owed.end() ? lane.owed.emplace_back() : *place) = {id, job.arrival};
  return false;
}

void Lanes::returned(Lane& lane, std::uint64_t arrival) {
  const auto owed = std::ranges::find(lane.owed, arrival, &Lane::Owed::arrival);
  if (owed != lane.owed.end()) owed->arrival = 0;
  if (--lane.returning == 0) lane.owed.clear();
  forget_if_idle(lane);
}

void Lanes::forget_if_idle(Lane& lane) {
  if (lane.first == nullptr && lane.returning == 0) lanes_.erase(lanes_.find(*lane.name));
}

}  // namespace ferry::engine
