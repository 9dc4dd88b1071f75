#include "sqlite/baseline.hpp"

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <vector>

#include <sqlite3.h>

namespace ferry::bench {
namespace {

constexpr std::int64_t lease_ms = 30'000;

using Handle = std::unique_ptr<sqlite3, decltype(&sqlite3_close)>;

class Query {
 public:
  Query(const Handle& database, const char* sql) : database_(database.get()) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(database_, sql, -1, &prepared, nullptr) != SQLITE_OK) fail();
    statement_.reset(prepared);
  }

  void run(std::initializer_list<std::int64_t> values = {},
           const std::function<void(sqlite3_stmt*)>& read_row = {}) const {
    int index = 0;
    for (const auto value : values) sqlite3_bind_int64(statement_.get(), ++index, value);
    while (sqlite3_step(statement_.get()) == SQLITE_ROW) {
      if (read_row) read_row(statement_.get());
    }
    if (sqlite3_reset(statement_.get()) != SQLITE_OK) fail();
  }

 private:
  [[noreturn]] void fail() const { throw std::runtime_error(sqlite3_errmsg(database_)); }

  sqlite3* database_;
  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement_{nullptr, sqlite3_finalize};
};

Handle open_like_ferry(const std::string& path) {
  sqlite3* opened = nullptr;
  sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  Handle database(opened, sqlite3_close);
  for (const char* setting : {"PRAGMA synchronous = FULL", "PRAGMA fullfsync = ON",
                              "PRAGMA secure_delete = FAST", "PRAGMA temp_store = MEMORY"}) {
    Query(database, setting).run();
  }
  return database;
}

struct Row {
  std::int64_t id;
  std::string body;
};

Row row_from(sqlite3_stmt* result) {
  const auto* body = static_cast<const char*>(sqlite3_column_blob(result, 1));
  return {sqlite3_column_int64(result, 0), {body, body + sqlite3_column_bytes(result, 1)}};
}

std::int64_t unix_ms() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

}  // namespace

void consume_by_hand(const std::string& path, int batch_size,
                     const std::function<void(std::string_view body)>& handle) {
  const auto database = open_like_ferry(path);
  const Query begin(database, "BEGIN IMMEDIATE");
  const Query commit(database, "COMMIT");
  const Query ack(database, "DELETE FROM messages WHERE id = ? AND lease = ?");
  const Query expire(database, R"(
    UPDATE messages SET hidden_until = 0
    WHERE queue = 'orders' AND consumer_group = '' AND hidden_until BETWEEN 1 AND ?)");
  const Query find(database, R"(
    SELECT id, body FROM messages JOIN contents USING (id)
    WHERE queue = 'orders' AND consumer_group = '' AND hidden_until = 0 AND turn = 0
    ORDER BY id LIMIT ?)");
  const Query claim(database, R"(
    UPDATE messages SET lease = ?2, hidden_until = ?3, deliveries = deliveries + 1 WHERE id = ?1)");

  std::vector<Row> batch;
  std::int64_t lease = unix_ms();
  do {
    begin.run();
    for (const auto& row : batch) ack.run({row.id, lease});
    batch.clear();
    ++lease;
    const auto now = unix_ms();
    expire.run({now});
    find.run({batch_size}, [&](sqlite3_stmt* result) { batch.push_back(row_from(result)); });
    for (const auto& row : batch) claim.run({row.id, lease, now + lease_ms});
    commit.run();
    for (const auto& row : batch) handle(row.body);
  } while (!batch.empty());
}

}  // namespace ferry::bench
