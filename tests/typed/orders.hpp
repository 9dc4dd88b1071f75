#pragma once

#include <string>
#include <vector>

#include <ferry/ferry.hpp>

namespace shop {

struct Item {
  std::string sku;
  int quantity = 0;
};
BOOST_DESCRIBE_STRUCT(Item, (), (sku, quantity))

struct Order {
  std::string id;
  std::string customer{};
  std::vector<Item> items{};
};
BOOST_DESCRIBE_STRUCT(Order, (), (id, customer, items))

struct Cancellation {
  std::string id;
};
BOOST_DESCRIBE_STRUCT(Cancellation, (), (id))

inline void validate(const Item& item, ferry::Issues& issues) {
  if (item.quantity < 1) issues.add("quantity", "must be at least 1");
}

inline void validate(Order& order, ferry::Issues& issues) {
  if (order.id.empty()) issues.add("id", "must not be empty");
  if (order.customer.empty()) order.customer = "guest";
}

inline constexpr auto orders = ferry::queue<"orders">(
    ferry::event<"order.placed", Order>.keyed_by(&Order::customer),
    ferry::event<"order.amended", Order>, ferry::event<"order.cancelled", Cancellation>);

}  // namespace shop
