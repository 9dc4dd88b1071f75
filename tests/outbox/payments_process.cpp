// payments_process relay|worker DATABASE QUEUE_FILE: the processes that payments_test.cpp kills.

#include <iostream>

#include <ferry/app.hpp>
#include <ferry/drivers/sqlite.hpp>
#include <ferry/inbox.hpp>
#include <ferry/outbox.hpp>

#include "outbox/databases.hpp"

namespace ferry::outbox {
namespace {

using namespace std::chrono_literals;

/// A sync guards against a loss of power, not of a process, and would only slow the test.
sql::Database open_unsynced(const std::string& place) {
  auto database = open_database(place);
  const bool sqlite = database.adapter()->dialect() == sql::Dialect::sqlite;
  database.execute(sqlite ? "PRAGMA synchronous = OFF" : "SET synchronous_commit = off");
  return database;
}

/// The key is the account, and the body the cents.
Outcome pay(const sql::Database& database, const Message& payment) {
  auto transaction = inbox::begin(database, payment);
  transaction.execute(
      "UPDATE accounts SET cents = cents + $1, payments = payments + 1 WHERE id = $2",
      std::stoi(payment.body()), payment.key());
  transaction.commit();
  return Outcome::ack();
}

int run(std::string_view role, const std::string& place, const std::string& queue_file) {
  App app{sqlite::driver({.path = queue_file, .lease = 500ms})};
  if (role == "relay") {
    const Relay relay([&] { return open_unsynced(place); }, app.connection(),
                      {.batch = 100, .poll_interval = 5ms, .lease = 300ms});
    return app.run();
  }
  const auto handle = [&](const Message& payment) {
    thread_local const auto database = open_unsynced(place);
    try {
      return pay(database, payment);
    } catch (const Skip&) {
      std::cout << "repeat\n" << std::flush;
      throw;
    }
  };
  app.consume({"payments", {.concurrency = 2, .prefetch = 64}, {{.run = handle}}});
  return app.run();
}

}  // namespace
}  // namespace ferry::outbox

int main(int count, char** arguments) try {
  return count == 4 ? ferry::outbox::run(arguments[1], arguments[2], arguments[3]) : 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
