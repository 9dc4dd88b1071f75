#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <vector>

namespace ferry::rabbitmq {

/// The deliveries that a channel holds. One ack can cover all up to a tag, so a run of finished
/// ones at the front takes a single frame. Those behind one that is still held take one each.
class Unacked {
 public:
  struct Ack {
    std::uint64_t tag = 0;
    bool multiple = false;

    bool operator==(const Ack&) const = default;
  };

  /// Tags come in rising order.
  void add(std::uint64_t tag) { held_.push_back(tag); }
  [[nodiscard]] std::size_t size() const { return held_.size(); }
  [[nodiscard]] bool holds(std::uint64_t tag) const {
    return std::ranges::binary_search(held_, tag);
  }
  /// For a delivery that the broker has been told of in another way.
  bool remove(std::uint64_t tag) {
    const auto found = std::ranges::lower_bound(held_, tag);
    if (found == held_.end() || *found != tag) return false;
    held_.erase(found);
    return true;
  }

  /// Removes these deliveries, and returns the fewest acks that cover them and no other.
  std::vector<Ack> ack(std::vector<std::uint64_t> tags) {
    std::ranges::sort(tags);
    const auto [behind, first_held] = std::ranges::mismatch(tags, held_);
    std::vector<Ack> acks;
    if (behind != tags.begin()) acks.push_back({behind[-1], behind - tags.begin() > 1});
    held_.erase(held_.begin(), first_held);
    for (auto tag = behind; tag != tags.end(); ++tag) {
      if (remove(*tag)) acks.push_back({*tag, false});
    }
    return acks;
  }

 private:
  std::deque<std::uint64_t> held_;
};

}  // namespace ferry::rabbitmq
