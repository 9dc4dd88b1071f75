#pragma once

// What the order API and the services behind it agree on. All of them include this header, so the
// compiler catches an event that one sends and another does not handle.

#include <cstdint>
#include <string>

#include <ferry/ferry.hpp>

namespace shop {

struct Order {
  std::string id;
  std::string customer;
  std::int64_t cents = 0;
};
BOOST_DESCRIBE_STRUCT(Order, (), (id, customer, cents))

/// Runs when a request is read, before an event is published, and before it is handled.
inline void validate(const Order& order, ferry::Issues& issues) {
  if (order.id.empty() || order.id.size() > 64) issues.add("id", "must have 1 to 64 characters");
  if (order.customer.empty()) issues.add("customer", "must not be empty");
  if (order.cents <= 0) issues.add("cents", "must be positive");
}

/// A topic gives each event to every group. The key keeps one order's events in order.
inline constexpr auto orders =
    ferry::topic<"shop-orders">(ferry::event<"order.placed", Order>.keyed_by(&Order::id),
                                ferry::event<"order.cancelled", Order>.keyed_by(&Order::id));

inline ferry::Broker broker() {
  return ferry::env_url_or("sqlite:ferry.db");
}

}  // namespace shop
