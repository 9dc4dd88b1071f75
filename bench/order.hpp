#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <boost/describe/class.hpp>

namespace ferry::bench {

struct Item {
  std::string sku{};
  int quantity = 0;
  double price = 0;
};
BOOST_DESCRIBE_STRUCT(Item, (), (sku, quantity, price))

/// The message that every benchmark sends.
struct Order {
  std::int64_t id = 0;
  std::string customer{};
  std::string currency{};
  double total = 0;
  std::vector<Item> items{};
};
BOOST_DESCRIBE_STRUCT(Order, (), (id, customer, currency, total, items))

inline constexpr std::size_t order_json_size = 242;

/// Ids all have ten digits, so that every order has the same size.
inline constexpr std::int64_t first_order_id = 1'000'000'000;

/// Which of a run's messages this is, from 0.
inline std::size_t sequence_of(const Order& order) {
  return order.id - first_order_id;
}

/// A larger order has a longer string, so that it tests copying more than parsing.
inline Order make_order(std::size_t sequence, std::size_t json_size = order_json_size) {
  Order order{.id = first_order_id + static_cast<std::int64_t>(sequence),
              .customer = "customer-004217-north-harbour-depot",
              .currency = "EUR",
              .total = 149.75,
              .items = {{"KB-1042", 1, 89.5}, {"MS-2210", 2, 24.25}, {"CB-0007", 1, 11.75}}};
  order.customer.append(json_size - order_json_size, 'x');
  return order;
}

/// make_order(sequence) as JSON.
inline std::string order_json(std::size_t sequence) {
  return R"({"id":)" + std::to_string(first_order_id + sequence) +
         R"(,"customer":"customer-004217-north-harbour-depot","currency":"EUR","total":149.75,"items":[)"
         R"({"sku":"KB-1042","quantity":1,"price":89.5},)"
         R"({"sku":"MS-2210","quantity":2,"price":24.25},)"
         R"({"sku":"CB-0007","quantity":1,"price":11.75}]})";
}

}  // namespace ferry::bench
