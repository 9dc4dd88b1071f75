#include "drivers/sqlite/publish_queue.hpp"

#include <utility>

namespace ferry::sqlite {

void PublishQueue::push(Publication publication, Deadline deadline, Driver::PublishCallback done) {
  const auto count = publication.change ? 1 : publication.messages.size();
  Pending pending{std::move(publication), count, std::move(done), {}};
  std::unique_lock lock(mutex_);
  if (closed_) {
    lock.unlock();
    return finish(pending, PublishStatus::refused, "the connection to SQLite is closed");
  }
  const auto serial = pending.publication.serial = ++last_pushed_;
  pending.timer = clock_->call_at(deadline, [this, serial] { give_up_on(serial); });
  pending_.emplace_hint(pending_.end(), serial, std::move(pending));
}

bool PublishQueue::has_waiting() const {
  const std::lock_guard lock(mutex_);
  return !pending_.empty() && pending_.rbegin()->first > last_taken_;
}

std::vector<Publication> PublishQueue::take() {
  const std::lock_guard lock(mutex_);
  std::vector<Publication> taken;
  for (auto next = pending_.upper_bound(last_taken_); next != pending_.end(); ++next) {
    taken.push_back(std::move(next->second.publication));
  }
  last_taken_ = last_pushed_;
  return taken;
}

void PublishQueue::answer(const Publication& publication, PublishStatus status,
                          const std::string& error) {
  std::unique_lock lock(mutex_);
  const auto found = pending_.extract(publication.serial);
  lock.unlock();
  if (found) finish(found.mapped(), status, error, publication.refusals);
}

void PublishQueue::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

void PublishQueue::abandon() {
  std::unique_lock lock(mutex_);
  auto abandoned = std::exchange(pending_, {});
  const auto last_taken = last_taken_;
  lock.unlock();
  for (auto& [serial, pending] : abandoned) finish_late(pending, serial <= last_taken);
}

void PublishQueue::give_up_on(std::uint64_t serial) {
  std::unique_lock lock(mutex_);
  const auto found = pending_.extract(serial);
  const bool taken = serial <= last_taken_;
  lock.unlock();
  if (found) finish_late(found.mapped(), taken);
}

void PublishQueue::finish_late(const Pending& pending, bool taken) {
  if (taken) {
    finish(pending, PublishStatus::unknown, file_ + " was still being written to at the deadline");
  } else {
    finish(pending, PublishStatus::refused,
           file_ + " stayed locked or busy until the deadline: look for a process that is stopped" +
               " or has a transaction open");
  }
}

// The callback comes last, as it may end the life of the driver and so of this queue.
void PublishQueue::finish(const Pending& pending, PublishStatus status, const std::string& error,
                          const std::map<std::size_t, std::string>& refusals) {
  clock_->cancel(pending.timer);
  std::vector results(pending.count, PublishResult{.status = status, .error = error});
  for (const auto& [place, why] : refusals) {
    results[place] = {.status = PublishStatus::refused, .error = why};
  }
  pending.done(std::move(results));
}

}  // namespace ferry::sqlite
