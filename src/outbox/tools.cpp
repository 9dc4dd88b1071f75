// What an operator may see of the outbox, and do to it.

#include <ferry/outbox.hpp>

#include "outbox/store.hpp"
#include "outbox/tables.hpp"

namespace ferry::outbox {
namespace {

template <class... Values>
std::vector<sql::Row> run(const sql::Database& database, std::string_view text,
                          const Values&... values) {
  sql::check_version(database, sql::outbox_tables);
  return sql::run(database, sql::outbox_tables, text, values...);
}

}  // namespace

Backlog backlog(const sql::Database& database) {
  constexpr auto count = R"(
    SELECT count(*), count(*) FILTER (WHERE held_until = $1), min(written_at) FROM ferry_outbox)";
  const sql::Row row = run(database, count, parked_until).at(0);
  Backlog found{.rows = row.integer(0), .parked = row.integer(1)};
  if (found.rows > 0) found.oldest = Timestamp(Duration(row.integer(2)));
  return found;
}

std::vector<FailedRow> failed_rows(const sql::Database& database, std::int64_t after, int limit) {
  constexpr auto select = R"(
    SELECT id, held_until, failures, error, queue, key, message_id, type, written_at
    FROM ferry_outbox WHERE held_until IS NOT NULL AND failures > 0 AND id > $1
    ORDER BY id LIMIT $2)";
  std::vector<FailedRow> failed;
  for (const sql::Row& row : run(database, select, after, std::max(limit, 0))) {
    failed.push_back({.row = row.integer(0),
                      .parked = row.integer(1) == parked_until,
                      .failures = static_cast<int>(row.integer(2)),
                      .error = row.text(3),
                      .queue = row.text(4),
                      .key = row.cells.at(5),
                      .id = row.text(6),
                      .type = row.text(7),
                      .written_at = Timestamp(Duration(row.integer(8)))});
  }
  return failed;
}

bool retry(const sql::Database& database, std::int64_t row) {
  constexpr auto reset = R"(
    UPDATE ferry_outbox SET held_until = NULL, failures = 0, refusals = 0, error = ''
    WHERE id = $1 AND failures > 0 RETURNING 1)";
  return !run(database, reset, row).empty();
}

bool drop(const sql::Database& database, std::int64_t row) {
  return !run(database, "DELETE FROM ferry_outbox WHERE id = $1 AND failures > 0 RETURNING 1", row)
              .empty();
}

}  // namespace ferry::outbox
