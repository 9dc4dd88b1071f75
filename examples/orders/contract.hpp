#pragma once

// What the shop and the billing service agree on. Both include this header, so the compiler
// catches an event that one sends and the other does not handle.

#include <cstdint>
#include <string>

#include <ferry/ferry.hpp>

namespace shop {

struct OrderPlaced {
  std::string id;
  std::string card;
  std::int64_t cents = 0;
};
BOOST_DESCRIBE_STRUCT(OrderPlaced, (), (id, card, cents))

/// Runs before an order is published, and again before it is handled.
inline void validate(const OrderPlaced& order, ferry::Issues& issues) {
  if (order.cents <= 0) issues.add("cents", "must be positive");
}

struct OrderCancelled {
  std::string id;
};
BOOST_DESCRIBE_STRUCT(OrderCancelled, (), (id))

inline constexpr auto orders = ferry::queue<"demo-orders">(
    ferry::event<"order.placed", OrderPlaced>, ferry::event<"order.cancelled", OrderCancelled>);

}  // namespace shop
