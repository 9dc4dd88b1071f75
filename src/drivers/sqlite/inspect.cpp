#include "drivers/sqlite/inspect.hpp"

#include <vector>

#include "drivers/sqlite/database.hpp"
#include "drivers/sqlite/rows.hpp"

namespace ferry::sqlite {
namespace {

constexpr std::size_t page_messages = 256;
constexpr std::size_t page_bytes = std::size_t{1} << 20U;

struct Page {
  std::vector<Envelope> messages{};
  std::int64_t last_id = 0;
};

Page read_page(Database& database, const std::string& queue, std::int64_t after,
               std::int64_t newest) {
  Statement select(database, select_messages + R"(
    FROM messages NOT INDEXED LEFT JOIN contents USING (id)
    WHERE messages.id > ?2 AND messages.id <= ?3 AND queue = ?1 AND consumer_group = ''
      AND (lease IS NULL OR hidden_until <= ?4)
    ORDER BY id)");
  auto rows = select.query(queue, after, newest, time_now());
  Page page;
  std::size_t bytes = 0;
  while (page.messages.size() < page_messages && bytes < page_bytes && rows.next()) {
    page.last_id = rows.integer(id_column);
    bytes += page.messages.emplace_back(read_envelope(rows)).body.size();
  }
  return page;
}

template <class Read>
auto read_by(Deadline deadline, Database& database, const Read& read) {
  database.interrupt_at(deadline);
  return retry_while_locked(deadline, read);
}

}  // namespace

QueueCounts count_messages(const std::string& path, const std::string& queue, Deadline deadline) {
  Database database(path, Database::IfMissing::fail);
  return read_by(deadline, database, [&] {
    Statement count(database, R"(
      SELECT (SELECT count(*) FROM messages
              WHERE queue = ?1 AND consumer_group = '' AND hidden_until <= ?2),
             count(lease), count(*) - count(lease)
      FROM messages WHERE queue = ?1 AND consumer_group = '' AND hidden_until > ?2)");
    auto row = count.query(queue, time_now());
    row.next();
    return QueueCounts{
        .ready = row.integer(0), .in_flight = row.integer(1), .delayed = row.integer(2)};
  });
}

// Each page is a short read of its own. A read that lasted while a visitor took its time would keep
// the write-ahead log from being reused.
void browse_messages(const std::string& path, const std::string& queue, Duration timeout,
                     const Driver::Visitor& visit) {
  Database database(path, Database::IfMissing::fail);
  const auto deadline = [&] { return std::chrono::steady_clock::now() + timeout; };
  const auto newest = read_by(deadline(), database, [&] {
    return Statement(database, "SELECT max(id) FROM messages").integer();
  });
  Page page;
  do {
    page = read_by(deadline(), database,
                   [&] { return read_page(database, queue, page.last_id, newest); });
    for (const auto& message : page.messages) {
      if (!visit(message)) return;
    }
  } while (!page.messages.empty());
}

}  // namespace ferry::sqlite
