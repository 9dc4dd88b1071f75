#include "raw.hpp"

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include <sqlite3.h>

#include "core/random.hpp"
#include "harness/schedule.hpp"

namespace ferry::bench {
namespace {

constexpr std::int64_t lease_ms = 30'000;

using Handle = std::unique_ptr<sqlite3, decltype(&sqlite3_close)>;

class Query {
 public:
  Query(const Handle& database, const std::string& sql) : database_(database.get()) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(database_, sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK) fail();
    statement_.reset(prepared);
  }

  void run(const auto&... values) const {
    read([](sqlite3_stmt* /*row*/) {}, values...);
  }

  void read(const auto& read_row, const auto&... values) const {
    [[maybe_unused]] int index = 0;
    (bind(++index, values), ...);
    while (sqlite3_step(statement_.get()) == SQLITE_ROW) read_row(statement_.get());
    if (sqlite3_reset(statement_.get()) != SQLITE_OK) fail();
  }

 private:
  void bind(int index, std::int64_t value) const {
    sqlite3_bind_int64(statement_.get(), index, value);
  }
  void bind(int index, const std::string& value) const {
    sqlite3_bind_blob64(statement_.get(), index, value.data(), value.size(), SQLITE_STATIC);
  }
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

std::int64_t unix_ms() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

class Table {
 public:
  Table(Work work, const Run& run)
      : work_{std::move(work)}, database_{open_like_ferry(file_in(run.name()))} {}

  void begin() const { begin_.run(); }
  void commit() const { commit_.run(); }

  void insert(std::size_t sequence) const {
    insert_message_.run();
    insert_contents_.run(core::new_id(), unix_ms(), encode(make_order(sequence, work_.body_size)));
  }

  void ack_batch_and_claim_next() {
    for (const auto& row : batch_) ack_.run(row.id, lease_);
    batch_.clear();
    ++lease_;
    const auto now = unix_ms();
    expire_.run(now);
    find_.read([&](sqlite3_stmt* result) { batch_.push_back(row_from(result)); }, work_.window);
    for (const auto& row : batch_) claim_.run(row.id, lease_, now + lease_ms);
  }

  /// Returns false if there was nothing to handle.
  bool handle_batch(Run& run) const {
    for (const auto& row : batch_) run.arrived(sequence_of(decode<Order>(row.body)));
    return !batch_.empty();
  }

 private:
  struct Row {
    std::int64_t id;
    std::string body;
  };

  static Row row_from(sqlite3_stmt* result) {
    const auto* body = static_cast<const char*>(sqlite3_column_blob(result, 1));
    return {sqlite3_column_int64(result, 0), {body, body + sqlite3_column_bytes(result, 1)}};
  }

  Work work_;
  Handle database_;
  std::string in_queue_ = " WHERE queue = '" + work_.queue + "' AND consumer_group = ''";
  Query begin_{database_, "BEGIN IMMEDIATE"};
  Query commit_{database_, "COMMIT"};
  Query insert_message_{database_, "INSERT INTO messages (queue, turn, hidden_until) VALUES ('" +
                                       work_.queue + "', 0, 0)"};
  Query insert_contents_{database_, R"(
    INSERT INTO contents (id, message_id, type, content_type, timestamp, body)
    VALUES (last_insert_rowid(), CAST(? AS TEXT), 'order.placed', 'application/json', ?, ?))"};
  Query ack_{database_, "DELETE FROM messages WHERE id = ? AND lease = ?"};
  Query expire_{database_, "UPDATE messages SET hidden_until = 0" + in_queue_ +
                               " AND hidden_until BETWEEN 1 AND ?"};
  Query find_{database_, "SELECT id, body FROM messages JOIN contents USING (id)" + in_queue_ +
                             " AND hidden_until = 0 AND turn = 0 ORDER BY id LIMIT ?"};
  Query claim_{database_, R"(
    UPDATE messages SET lease = ?2, hidden_until = ?3, deliveries = deliveries + 1 WHERE id = ?1)"};
  std::vector<Row> batch_;
  std::int64_t lease_ = unix_ms();
};

class TableWriter final : public RawPublisher {
 public:
  TableWriter(const Work& work, const Run& run) : table_{work, run}, window_{work.window} {}

  void send(std::size_t sequence) override {
    if (uncommitted_ == window_) await_confirms();
    if (uncommitted_++ == 0) table_.begin();
    table_.insert(sequence);
  }

  void await_confirms() override {
    if (std::exchange(uncommitted_, 0) > 0) table_.commit();
  }

 private:
  Table table_;
  int window_;
  int uncommitted_ = 0;
};

}  // namespace

void raw_consume(const Work& work, Run& run) {
  Table table{work, run};
  do {
    table.begin();
    table.ack_batch_and_claim_next();
    table.commit();
  } while (table.handle_batch(run));
}

std::unique_ptr<RawPublisher> raw_publisher(const Work& work, const Run& run, Pace /*pace*/) {
  return std::make_unique<TableWriter>(work, run);
}

void raw_relay(const Work& work, Run& run) {
  Schedule schedule{run};
  Table table{work, run};
  const auto all = run.messages();
  for (std::size_t sent = 0; !run.all_arrived();) {
    if (sent < all) schedule.wait_until_due(sent);
    table.begin();
    if (sent < all) table.insert(sent++);
    while (sent < all && schedule.is_due(sent)) table.insert(sent++);
    table.ack_batch_and_claim_next();
    table.commit();
    table.handle_batch(run);
  }
  schedule.finish();
}

}  // namespace ferry::bench
