#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <ferry/subscription.hpp>

namespace ferry::kafka {

/// Shares a subscription's prefetch among its partitions. `Part` is `Partition`, except in tests.
///
/// Each free place goes to the partition that holds the fewest, and they take turns among equals.
/// Where records queue up behind one another, that is not enough: a slow partition that had filled
/// the window would never free a place. So one is also kept for each partition that holds nothing,
/// up to half the window.
template <class Part>
class Window {
 public:
  Window(std::size_t size, Ordering ordering) : size_(size), ordering_(ordering) {}

  /// Appends to `deliveries` all that there is room for.
  void fill(std::span<Part* const> partitions, Timestamp time, std::vector<Delivery>& deliveries) {
    std::size_t held = 0;
    std::size_t idle = 0;
    bool retries = false;
    ready_.clear();
    for (auto* partition : partitions) {
      held += partition->held();
      retries = retries || partition->holds_retries();
      if (is_idle(*partition)) ++idle;
      if (partition->may_have(time)) ready_.push_back(partition);
    }
    // Retries have no order, so all their partitions can share one place.
    if (retries && ordering_ == Ordering::partition) ++idle;

    std::ranges::make_heap(ready_, comes_later);
    while (!ready_.empty() && held < size_) {
      std::ranges::pop_heap(ready_, comes_later);
      auto& partition = *ready_.back();
      if (partition.held() > 0 && size_ - held <= kept_for(idle)) return;

      const bool was_idle = is_idle(partition);
      auto delivery = partition.take(time);
      if (!delivery) {
        ready_.pop_back();
        continue;
      }
      deliveries.push_back(std::move(*delivery));
      ++held;
      if (was_idle) --idle;
      partition.last_turn = ++turns_;
      std::ranges::push_heap(ready_, comes_later);
    }
  }

 private:
  static bool is_idle(const Part& partition) {
    return partition.held() == 0 && !partition.holds_retries();
  }
  static bool comes_later(const Part* left, const Part* right) {
    return std::pair(left->held(), left->last_turn) > std::pair(right->held(), right->last_turn);
  }
  [[nodiscard]] std::size_t kept_for(std::size_t idle) const {
    return ordering_ == Ordering::none ? 0 : std::min(idle, size_ / 2);
  }

  std::size_t size_;
  Ordering ordering_;
  std::uint64_t turns_ = 0;
  std::vector<Part*> ready_;
};

}  // namespace ferry::kafka
