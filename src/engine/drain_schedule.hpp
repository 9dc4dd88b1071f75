#pragma once

#include <algorithm>

#include <ferry/time.hpp>

namespace ferry::engine {

/// Shares out a drain's one deadline. Its last fifth, a second at most, is kept from the handlers,
/// so that one which is stuck cannot keep the acks of the others from the broker.
struct DrainSchedule {
  explicit DrainSchedule(Duration timeout)
      : end(std::chrono::steady_clock::now() + std::clamp(timeout, Duration::zero(), forever)),
        reserve(std::clamp<Duration>(timeout / 5, Duration::zero(), std::chrono::seconds(1))) {}

  /// Handlers that still run are reported, and asked to stop.
  [[nodiscard]] Deadline work() const { return end - reserve; }
  /// Those that did stop have been settled.
  [[nodiscard]] Deadline settle() const { return end - reserve * 3 / 5; }
  /// The subscriptions are closed, and the publishes answered.
  [[nodiscard]] Deadline detach() const { return end - reserve / 5; }

  Deadline end;
  Duration reserve;
};

}  // namespace ferry::engine
