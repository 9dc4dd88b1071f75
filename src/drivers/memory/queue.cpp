#include "drivers/memory/queue.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/prefetch.hpp"

namespace ferry::memory {
namespace {

/// Bounds the work of one claim. A free key that is behind more than this waits for them to move.
constexpr std::size_t max_blocked_skipped = 10'000;

}  // namespace

void Queue::add(std::shared_ptr<const Envelope> message) {
  ready_.push_back({.message = std::move(message), .place = ++last_place_});
}

void Queue::add_at(Clock::TimePoint due, std::shared_ptr<const Envelope> message) {
  delayed_.emplace(due, Entry{.message = std::move(message)});
}

void Queue::ripen(Clock::TimePoint now) {
  while (!delayed_.empty() && delayed_.begin()->first <= now) {
    Entry entry = std::move(delayed_.extract(delayed_.begin()).mapped());
    if (entry.place == 0) entry.place = ++last_place_;
    unblock(entry, &KeyBlock::awaiting_retry);
    make_ready(std::move(entry));
  }
}

void Queue::claim(const void* consumer, bool in_key_order, std::size_t limit,
                  std::vector<Entry>& claimed) {
  std::vector<Entry> skipped;
  while (claimed.size() < limit && !ready_.empty() && skipped.size() < max_blocked_skipped) {
    Entry& entry = ready_.front();
    const bool free = !in_key_order || !entry.message->key || take_key(consumer, entry);
    (free ? claimed : skipped).push_back(std::move(entry));
    ready_.pop_front();
    held_ += free ? 1 : 0;
  }
  for (; !skipped.empty(); skipped.pop_back()) ready_.push_front(std::move(skipped.back()));
  for (std::size_t next = 0; next < std::min(claimed.size(), ready_.size()); ++next) {
    core::prefetch(ready_[next].message.get(), sizeof(Envelope));
  }
}

void Queue::remove(Entry entry) {
  --held_;
  unblock(entry, &KeyBlock::held);
}

void Queue::release(Entry entry) {
  --held_;
  unblock(entry, &KeyBlock::held);
  make_ready(std::move(entry));
}

void Queue::retry_at(Clock::TimePoint due, Entry entry, std::shared_ptr<const Envelope> copy) {
  const bool blocks_key = entry.blocks_key && copy->key;
  if (blocks_key) ++blocked_[*copy->key].awaiting_retry;
  delayed_.emplace(
      due, Entry{.message = std::move(copy), .place = entry.place, .blocks_key = blocks_key});
  remove(std::move(entry));
}

void Queue::erase(std::span<const Entry> unwanted) {
  if (unwanted.empty()) return;
  std::set<std::pair<std::uint64_t, const Envelope*>> names;
  for (const Entry& entry : unwanted) names.emplace(entry.place, entry.message.get());
  // One that was seen before it had a place may have any by now.
  const auto is_unwanted = [&](const Entry& entry) {
    return names.contains({entry.place, entry.message.get()}) ||
           names.contains({0, entry.message.get()});
  };
  const std::uint64_t first = names.begin()->first;
  const std::uint64_t last = first == 0 ? last_place_ : names.rbegin()->first;
  const auto end = std::ranges::upper_bound(ready_, last, {}, &Entry::place);
  const auto begin = std::ranges::lower_bound(ready_, first, {}, &Entry::place);
  ready_.erase(std::remove_if(begin, end, is_unwanted), end);

  for (auto next = delayed_.begin(); next != delayed_.end();) {
    const auto delayed = next++;
    if (!is_unwanted(delayed->second)) continue;
    unblock(delayed->second, &KeyBlock::awaiting_retry);
    delayed_.erase(delayed);
  }
}

std::deque<Entry> Queue::delayed() const {
  std::deque<Entry> entries;
  for (const auto& [due, entry] : delayed_) entries.push_back(entry);
  return entries;
}

bool Queue::take_key(const void* consumer, Entry& entry) {
  KeyBlock& block = blocked_[*entry.message->key];
  if (block.awaiting_retry > 0 || (block.held > 0 && block.holder != consumer)) return false;
  block.holder = consumer;
  ++block.held;
  entry.blocks_key = true;
  return true;
}

void Queue::unblock(Entry& entry, std::size_t KeyBlock::* count) {
  if (!std::exchange(entry.blocks_key, false)) return;
  const auto block = blocked_.find(*entry.message->key);
  --(block->second.*count);
  if (block->second.held == 0 && block->second.awaiting_retry == 0) blocked_.erase(block);
}

void Queue::make_ready(Entry entry) {
  const auto behind = std::ranges::upper_bound(ready_, entry.place, {}, &Entry::place);
  ready_.insert(behind, std::move(entry));
}

}  // namespace ferry::memory
