#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <ferry/driver.hpp>

#include "drivers/nats/jetstream.hpp"

namespace ferry::nats {

/// `JetStream`'s calls of these names on one stream, made to wait. They throw `BrokerError`.
struct StreamAccess {
  std::function<StreamState()> state;
  std::function<std::vector<Stored>(std::uint64_t first, std::size_t count)> peek;
  std::function<void(const std::vector<std::uint64_t>& sequences)> erase;
};

/// A pass over a stream. It holds nothing on the server, and names messages by their sequences.
std::unique_ptr<Cursor> open_cursor(StreamAccess stream, core::WireNames names);

}  // namespace ferry::nats
