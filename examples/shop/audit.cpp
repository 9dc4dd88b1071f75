// Keeps a trail of all that happens to orders. It is a group of its own, so it gets every event
// whatever billing does. Writing an entry twice changes nothing, so it needs no inbox.

#include <ferry/sql/sqlite.hpp>

#include "contract.hpp"

namespace shop {
namespace {

using ferry::sql::Database;

Database open_database() {
  auto database = ferry::sql::sqlite("audit.db");
  database.execute("CREATE TABLE IF NOT EXISTS trail (id TEXT UNIQUE, event TEXT, order_id TEXT)");
  return database;
}

void note(const Order& order, const ferry::Message& message, Database& database) {
  database.execute("INSERT OR IGNORE INTO trail VALUES ($1, $2, $3)", message.id(), message.type(),
                   order.id);
}

}  // namespace
}  // namespace shop

int main() {
  ferry::App app{shop::broker()};
  app.consume(shop::orders, {.ordering = ferry::Ordering::key, .group = "audit"},
              ferry::per_worker([] { return shop::open_database(); }),
              ferry::on<"order.*">(shop::note));
  return app.run();
}
