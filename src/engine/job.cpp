#include "engine/job.hpp"

#include <algorithm>
#include <utility>

#include "core/random.hpp"
#include "engine/publish_batch.hpp"

namespace ferry::engine {

std::stop_token AttemptScope::stop_token() {
  return stop_source().get_token();
}

std::stop_source AttemptScope::stop_source() {
  const std::lock_guard lock(mutex_);
  touched_ = true;
  if (!stop_.stop_possible()) stop_ = std::stop_source();
  return stop_;
}

std::string AttemptScope::id() {
  const std::lock_guard lock(mutex_);
  touched_ = true;
  if (id_.empty()) id_ = core::new_id();
  return id_;
}

void AttemptScope::add_publish(std::shared_ptr<PublishBatch> batch) {
  const std::lock_guard lock(mutex_);
  touched_ = true;
  // A handler may publish without end. Only those that could still fail it need keeping.
  if (publishes_.size() == publishes_.capacity()) {
    std::erase_if(publishes_, [](const auto& earlier) { return earlier->confirmed(); });
    publishes_.reserve(2 * publishes_.size());
  }
  publishes_.push_back(std::move(batch));
}

std::vector<std::shared_ptr<PublishBatch>> AttemptScope::publishes() {
  if (!touched_) return {};
  const std::lock_guard lock(mutex_);
  return publishes_;
}

std::vector<std::shared_ptr<PublishBatch>> AttemptScope::take_publishes() {
  if (!touched_) return {};
  const std::lock_guard lock(mutex_);
  return std::exchange(publishes_, {});
}

void AttemptScope::reset() {
  if (!touched_) return;
  const std::lock_guard lock(mutex_);
  touched_ = false;
  stop_ = std::stop_source(std::nostopstate);
  id_.clear();
}

Job& Jobs::acquire() {
  if (free_.empty()) {
    free_.push_back(&all_.emplace_back(station_, static_cast<std::uint32_t>(all_.size())));
  }
  Job& job = *free_.back();
  free_.pop_back();
  job.arrival = ++arrivals_;
  job.recalled = job.copied = job.keeps_place = job.condemned = job.failed_in_drain = false;
  job.retry_due = {};
  return job;
}

void Jobs::retire(Job& job) {
  job.stage = Stage::free;
  job.envelope.reset();
  job.sealed.reset();
  if (job.unreadable) job.unreadable = nullptr;
  free_.push_back(&job);
}

std::uint64_t Jobs::new_ticket(Job& job) {
  if (++tickets_ == 0) ++tickets_;  // Zero means that no step is under way.
  job.ticket = std::uint64_t{tickets_} << 32U | job.slot;
  return job.ticket;
}

Job* Jobs::redeem(std::uint64_t ticket) {
  const auto slot = static_cast<std::uint32_t>(ticket);
  if (ticket == 0 || slot >= all_.size() || all_[slot].ticket != ticket) return nullptr;
  all_[slot].ticket = 0;
  return &all_[slot];
}

std::vector<Job*> Jobs::in_order() {
  std::vector<Job*> jobs;
  jobs.reserve(held());
  for (Job& job : all_) {
    if (job.stage != Stage::free) jobs.push_back(&job);
  }
  std::ranges::sort(jobs, {}, &Job::arrival);
  return jobs;
}

std::exception_ptr await_publishes(Job& job) {
  std::exception_ptr unseen;
  for (const auto& batch : job.scope.take_publishes()) {
    std::exception_ptr failure = batch->unseen_failure();
    if (!unseen) unseen = std::move(failure);
  }
  return unseen;
}

}  // namespace ferry::engine
