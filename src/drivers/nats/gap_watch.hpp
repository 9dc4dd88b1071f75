#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "drivers/nats/layout.hpp"

namespace ferry::nats {

/// Notices messages that left a work queue undelivered, of which the server tells no consumer.
/// Every message takes a delivery at least, so sequences cannot otherwise outrun deliveries.
class GapWatch {
 public:
  /// The least number that have gone since the previous message.
  std::uint64_t missing_before(const Origin& message) {
    if (message.deliveries > 1) return 0;
    const auto last = std::exchange(last_, message);
    if (!last || message.sequence <= last->sequence || message.serial <= last->serial) return 0;
    const auto passed = message.sequence - last->sequence;
    const auto delivered = message.serial - last->serial;
    return passed > delivered ? passed - delivered : 0;
  }

  /// For when the stream or its consumer may have been replaced, and counts anew.
  void forget() { last_.reset(); }

 private:
  std::optional<Origin> last_;
};

}  // namespace ferry::nats
