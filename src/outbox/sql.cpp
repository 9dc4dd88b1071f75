#include <utility>

#include <ferry/hooks.hpp>
#include <ferry/sql.hpp>

#include "core/wire.hpp"

namespace ferry::sql {

const std::string& Row::text(std::size_t column) const {
  if (column < cells.size() && cells[column]) return *cells[column];
  throw DatabaseError("column " + std::to_string(column) + " of a result is " +
                      (column < cells.size() ? "NULL" : "past its end"));
}

std::int64_t Row::integer(std::size_t column) const {
  if (const auto number = core::parse_integer(text(column))) return *number;
  throw DatabaseError("column " + std::to_string(column) + " of a result is not an integer");
}

Database::Database(std::shared_ptr<Adapter> adapter, std::stop_token stop)
    : adapter_(std::move(adapter)), stop_(std::move(stop)) {
  if (!adapter_) throw ConfigError("the database has no adapter");
}

Transaction::Transaction(Database database) : database_(std::move(database)) {
  // PostgreSQL would only warn, and our COMMIT would then end the other transaction.
  if (database_.adapter()->in_transaction()) {
    throw DatabaseError("the connection has a transaction open already: end that one first");
  }
  // SQLite fails at once, without waiting, if a reader needs the write lock and another has it.
  const bool sqlite = database_.adapter()->dialect() == Dialect::sqlite;
  database_.execute(sqlite ? "BEGIN IMMEDIATE" : "BEGIN");
}

Transaction::Transaction(Transaction&& other) noexcept
    : database_(std::move(other.database_)), open_(std::exchange(other.open_, false)) {}

Transaction::~Transaction() {
  roll_back();
}

const Database& Transaction::database() const {
  if (!open_) throw DatabaseError("the transaction has ended");
  // After an error, SQLite may have left it, and PostgreSQL would take COMMIT for ROLLBACK.
  if (!database_.adapter()->in_transaction()) {
    throw DatabaseError("the database has given up the transaction, after an earlier error");
  }
  return database_;
}

void Transaction::commit() {
  try {
    execute("COMMIT");
    open_ = false;
  } catch (...) {
    roll_back();
    throw;
  }
}

void Transaction::finish(const DeliveryResult& result) {
  if (open_ && result.succeeded()) return commit();
  roll_back();
}

void Transaction::roll_back() noexcept {
  try {
    if (std::exchange(open_, false)) database_.execute("ROLLBACK");
  } catch (...) {  // NOLINT(bugprone-empty-catch): the database has then done it already.
  }
}

}  // namespace ferry::sql
