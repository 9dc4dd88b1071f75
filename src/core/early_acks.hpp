#pragma once

#include <cstddef>

namespace ferry::core {

/// Part of a `Subscription` that answers an ack or a reject before the broker has stored it.
class EarlyAcks {
 public:
  /// How many of those the broker has not confirmed. Ones that went with a channel or a partition
  /// count until the subscription fetches again. The engine asks after `close`, for its report.
  [[nodiscard]] virtual std::size_t unconfirmed_acks() const = 0;

 protected:
  ~EarlyAcks() = default;
};

}  // namespace ferry::core
