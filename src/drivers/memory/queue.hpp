#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include <ferry/clock.hpp>
#include <ferry/envelope.hpp>
#include <ferry/queue_options.hpp>

namespace ferry::memory {

struct Entry {
  std::shared_ptr<const Envelope> message;
  std::uint64_t place = 0;  ///< A release or a retry keeps it. Zero until it is first due.
  std::uint32_t deliveries = 0;
  int crash_marks = 0;
  bool blocks_key = false;  ///< It was claimed in key order, and is still held or awaits a retry.
};

/// One queue's messages. It has no lock or clock of its own.
class Queue {
 public:
  void add(std::shared_ptr<const Envelope> message);
  void add_at(Clock::TimePoint due, std::shared_ptr<const Envelope> message);
  /// Makes the delayed messages whose time has come ready.
  void ripen(Clock::TimePoint now);

  /// Moves up to `limit` messages to `claimed`. Each comes back by one of the next three.
  void claim(const void* consumer, bool in_key_order, std::size_t limit,
             std::vector<Entry>& claimed);
  void remove(Entry entry);
  void release(Entry entry);
  void retry_at(Clock::TimePoint due, Entry entry, std::shared_ptr<const Envelope> copy);

  /// Removes those of `unwanted` that still wait, whether ready or delayed.
  void erase(std::span<const Entry> unwanted);

  [[nodiscard]] std::size_t size() const { return ready_.size() + delayed_.size() + held_; }
  [[nodiscard]] QueueCounts counts() const { return {ready_.size(), held_, delayed_.size()}; }
  [[nodiscard]] std::uint64_t last_place() const { return last_place_; }
  /// In order of place.
  [[nodiscard]] const std::deque<Entry>& ready() const { return ready_; }
  [[nodiscard]] std::deque<Entry> delayed() const;

 private:
  struct KeyBlock {
    const void* holder = nullptr;
    std::size_t held = 0;
    std::size_t awaiting_retry = 0;
  };

  bool take_key(const void* consumer, Entry& entry);
  void unblock(Entry& entry, std::size_t KeyBlock::* count);
  void make_ready(Entry entry);

  std::deque<Entry> ready_;
  std::multimap<Clock::TimePoint, Entry> delayed_;
  std::unordered_map<std::string, KeyBlock> blocked_;
  std::size_t held_ = 0;
  std::uint64_t last_place_ = 0;
};

}  // namespace ferry::memory
