// The order API. It stores an order and its event in one transaction, so neither can exist without
// the other, and it goes on taking orders while the broker is down.

#include <iostream>
#include <string>

#include <ferry/outbox.hpp>
#include <ferry/sql/sqlite.hpp>

#include "contract.hpp"
#include "http.hpp"

namespace shop {
namespace {

using ferry::sql::Database;
using ferry::sql::Transaction;

Database open_database() {
  auto database = ferry::sql::sqlite("orders.db");
  database.execute(R"(
    CREATE TABLE IF NOT EXISTS orders (
      id TEXT PRIMARY KEY, customer TEXT, cents INTEGER, cancelled INTEGER DEFAULT FALSE))");
  ferry::outbox::create_tables(database);
  return database;
}

http::Response place(const Database& database, const Order& order) {
  Transaction transaction(database);
  const auto added = transaction.execute(
      "INSERT OR IGNORE INTO orders (id, customer, cents) VALUES ($1, $2, $3) RETURNING id",
      order.id, order.customer, order.cents);
  if (added.empty()) return {409, "there is an order with this id already"};

  ferry::outbox::publish<"order.placed">(transaction, orders, order);
  transaction.commit();
  return {201, "placed"};
}

http::Response cancel(const Database& database, const std::string& id) {
  Transaction transaction(database);
  const auto found = transaction.execute(
      "UPDATE orders SET cancelled = TRUE WHERE id = $1 AND NOT cancelled RETURNING customer, "
      "cents",
      id);
  if (found.empty()) return {404, "there is no open order with this id"};

  const Order order{.id = id, .customer = found[0].text(0), .cents = found[0].integer(1)};
  ferry::outbox::publish<"order.cancelled">(transaction, orders, order);
  transaction.commit();
  return {200, "cancelled"};
}

http::Response route(const Database& database, const http::Request& request) try {
  const auto& [method, path, body] = request;
  if (method == "POST" && path.size() == 1 && path[0] == "orders") {
    return place(database, ferry::decode<Order>(body));
  }
  if (method == "DELETE" && path.size() == 2 && path[0] == "orders") {
    return cancel(database, path[1]);
  }
  return {404, "try POST /orders or DELETE /orders/ID"};
} catch (const ferry::NonRetryable& malformed_or_invalid) {
  return {400, malformed_or_invalid.what()};
}

}  // namespace
}  // namespace shop

int main(int count, char** arguments) try {
  const auto database = shop::open_database();
  const ferry::App app{shop::broker()};  // It connects when the relay first has something to send.
  const ferry::outbox::Relay relay(shop::open_database, app.connection());

  shop::http::serve(count > 1 ? arguments[1] : "8080",
                    [&](const auto& request) { return shop::route(database, request); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
