// Keeps what each customer owes. Adding to a balance twice would be wrong, so the inbox records
// each message in the same transaction, and acks a repeat without calling the handler.

#include <ferry/inbox.hpp>
#include <ferry/sql/sqlite.hpp>

#include "contract.hpp"

namespace shop {
namespace {

using ferry::sql::Transaction;

ferry::sql::Database open_database() {
  auto database = ferry::sql::sqlite("billing.db");
  database.execute(
      "CREATE TABLE IF NOT EXISTS balances (customer TEXT PRIMARY KEY, cents INTEGER)");
  ferry::inbox::create_tables(database);
  return database;
}

void add(Transaction& transaction, const std::string& customer, std::int64_t cents) {
  transaction.execute(
      "INSERT INTO balances VALUES ($1, $2) ON CONFLICT DO UPDATE SET cents = cents + $2", customer,
      cents);
}

void charge(const Order& order, Transaction& transaction) {
  add(transaction, order.customer, order.cents);
}

void refund(const Order& order, Transaction& transaction) {
  add(transaction, order.customer, -order.cents);
}

}  // namespace
}  // namespace shop

int main() {
  ferry::App app{shop::broker()};
  // Each thread has a connection, and each message a transaction that commits before the ack.
  app.consume(shop::orders, {.concurrency = 4, .group = "billing"},
              ferry::per_worker([] { return shop::open_database(); }),
              ferry::per_message(ferry::inbox::transaction()),
              ferry::on<"order.placed">(shop::charge), ferry::on<"order.cancelled">(shop::refund));
  return app.run();
}
