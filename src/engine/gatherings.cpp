#include "engine/gatherings.hpp"

#include <algorithm>

namespace ferry::engine {

void Gatherings::add(Job& job, Clock::TimePoint now) {
  now_ = now;
  auto found = std::ranges::find(gatherings_, job.handler, &Gathering::handler);
  if (found == gatherings_.end()) found = gatherings_.insert(found, {job.handler, {}});
  found->members.push_back({&job, now + job.handler->batch->batching.wait});
}

void Gatherings::prune() {
  for (Gathering& gathering : gatherings_) {
    std::erase_if(gathering.members,
                  [](const Member& member) { return member.job->stage != Stage::ready; });
  }
}

bool Gatherings::is_due(const Gathering& gathering) const {
  const auto& members = gathering.members;
  return !members.empty() &&
         (members.size() >= gathering.size_wanted() || members.front().due <= now_);
}

const Job* Gatherings::first_due() const {
  const Job* oldest = nullptr;
  for (const Gathering& gathering : gatherings_) {
    if (!is_due(gathering)) continue;
    const Job* head = gathering.members.front().job;
    if (oldest == nullptr || head->arrival < oldest->arrival) oldest = head;
  }
  return oldest;
}

std::vector<Job*> Gatherings::take() {
  Gathering& gathering = *std::ranges::find(gatherings_, first_due()->handler, &Gathering::handler);
  std::vector<Job*> jobs(std::min(gathering.members.size(), gathering.size_wanted()));
  for (Job*& job : jobs) {
    job = gathering.members.front().job;
    gathering.members.pop_front();
  }
  return jobs;
}

std::optional<Clock::TimePoint> Gatherings::next_alarm() const {
  std::optional<Clock::TimePoint> next;
  for (const Gathering& gathering : gatherings_) {
    if (gathering.members.empty() || is_due(gathering)) continue;
    const Clock::TimePoint due = gathering.members.front().due;
    next = std::min(next.value_or(due), due);
  }
  return next;
}

}  // namespace ferry::engine
