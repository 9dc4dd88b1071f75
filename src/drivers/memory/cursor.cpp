#include "drivers/memory/cursor.hpp"

#include <algorithm>
#include <utility>

namespace ferry::memory {

QueueCursor::QueueCursor(std::shared_ptr<Queues> queues, std::string queue, std::string group)
    : queues_(std::move(queues)), queue_(std::move(queue)), group_(std::move(group)) {
  queues_->look(queue_, group_, [&](const Queue& messages) {
    newest_ = messages.last_place();
    delayed_ = messages.delayed();
  });
  for (const Entry& entry : delayed_) retries_.insert(entry.place);
}

std::vector<Envelope> QueueCursor::next(std::size_t most) {
  page_.clear();
  queues_->look(queue_, group_, [&](const Queue& messages) {
    auto entry = std::ranges::upper_bound(messages.ready(), passed_, {}, &Entry::place);
    const auto end = std::ranges::upper_bound(messages.ready(), newest_, {}, &Entry::place);
    for (; entry != end && page_.size() < most; ++entry) {
      if (!retries_.contains(entry->place)) page_.push_back(*entry);
      passed_ = entry->place;
    }
  });
  for (; page_.size() < most && !delayed_.empty(); delayed_.pop_front()) {
    page_.push_back(std::move(delayed_.front()));
  }

  std::vector<Envelope> shown;
  shown.reserve(page_.size());
  for (const Entry& entry : page_) shown.push_back(*entry.message);
  return shown;
}

void QueueCursor::remove(std::span<const std::size_t> places) {
  std::vector<Entry> unwanted;
  for (const std::size_t place : places) unwanted.push_back(page_.at(place));
  queues_->erase(queue_, group_, unwanted);
}

}  // namespace ferry::memory
