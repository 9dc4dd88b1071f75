// Both ends of a queue: `orders place` is a shop, and `orders bill` is the service behind it.

#include <chrono>
#include <iostream>
#include <stdexcept>
#include <string_view>

#include <ferry/ferry.hpp>

#include "contract.hpp"

namespace shop {
namespace {

using namespace std::chrono_literals;

void place_orders() {
  const auto publisher = ferry::connect(ferry::env_url()).publisher(orders);
  for (const auto& order : {OrderPlaced{.id = "order-1", .card = "good", .cents = 1250},
                            OrderPlaced{.id = "order-2", .card = "slow", .cents = 4000},
                            OrderPlaced{.id = "order-3", .card = "broken", .cents = 999},
                            OrderPlaced{.id = "order-4", .card = "good", .cents = 300}}) {
    publisher.publish(order, {.id = order.id});  // Returns once the broker has it.
    std::cout << "placed " << order.id << '\n';
  }
  publisher.publish(OrderCancelled{.id = "order-1"});
  std::cout << "cancelled order-1\n";
}

/// Stands in for a bank, which times out once on a slow card and always fails on a broken one.
void charge(const OrderPlaced& order, const ferry::Message& message) {
  if (order.card == "broken") throw std::runtime_error("the card's bank is down");
  if (order.card == "slow" && message.attempt() == 1)
    throw std::runtime_error("the bank timed out");
  message.log(ferry::LogLevel::info, "charged", {{"cents", order.cents}});
}

void refund(const OrderCancelled& order, const ferry::Message& message) {
  message.log(ferry::LogLevel::info, "refunded", {{"order", order.id}});
}

int bill_orders() {
  // A real service would leave out exit_when_idle, and run until SIGTERM.
  ferry::App app{ferry::env_url(), {.exit_when_idle = 2s}};
  app.consume(orders, ferry::on<"order.placed">(charge).retry({.attempts = 3, .delay = 200ms}),
              ferry::on<"order.cancelled">(refund));
  return app.run();
}

}  // namespace
}  // namespace shop

int main(int count, char** arguments) try {
  const std::string_view role = count == 2 ? arguments[1] : "";
  if (role == "bill") return shop::bill_orders();
  if (role != "place") throw std::invalid_argument("usage: FERRY_URL=... orders place|bill");
  shop::place_orders();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
