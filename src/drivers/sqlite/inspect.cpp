#include "drivers/sqlite/inspect.hpp"

#include <utility>

#include "drivers/sqlite/rows.hpp"
#include "drivers/sqlite/writer.hpp"

namespace ferry::sqlite {
namespace {

constexpr std::size_t page_bytes = std::size_t{1} << 20U;

template <class Read>
auto read_by(Deadline deadline, Database& database, const Read& read) {
  database.interrupt_at(deadline);
  return retry_while_locked(deadline, read);
}

}  // namespace

QueueCounts count_messages(const std::string& path, const Address& address, Deadline deadline) {
  Database database(path, Database::IfMissing::fail);
  return read_by(deadline, database, [&] {
    Statement count(database, R"(
      SELECT (SELECT count(*) FROM messages
              WHERE queue = ?1 AND consumer_group = ?2 AND hidden_until <= ?3),
             count(lease), count(*) - count(lease)
      FROM messages WHERE queue = ?1 AND consumer_group = ?2 AND hidden_until > ?3)");
    auto row = count.query(address.queue, address.group, time_now());
    row.next();
    return QueueCounts{
        .ready = row.integer(0), .in_flight = row.integer(1), .delayed = row.integer(2)};
  });
}

QueueCursor::QueueCursor(std::shared_ptr<Writer> writer, std::string queue, Duration timeout)
    : writer_(std::move(writer)),
      queue_(std::move(queue)),
      timeout_(timeout),
      database_(writer_->path(), Database::IfMissing::fail),
      newest_(read_by(deadline(), database_, [&] {
        return Statement(database_, "SELECT max(id) FROM messages").integer();
      })) {}

std::vector<Envelope> QueueCursor::next(std::size_t most) {
  auto messages = read_by(deadline(), database_, [&] { return read_page(most); });
  passed_ = page_.empty() ? newest_ : page_.back();
  return messages;
}

std::vector<Envelope> QueueCursor::read_page(std::size_t most) {
  Statement select(database_, select_messages + R"(
    FROM messages NOT INDEXED LEFT JOIN contents USING (id)
    WHERE messages.id > ?2 AND messages.id <= ?3 AND queue = ?1 AND consumer_group = ''
      AND (lease IS NULL OR hidden_until <= ?4)
    ORDER BY id)");
  auto rows = select.query(queue_, passed_, newest_, time_now());
  page_.clear();
  std::vector<Envelope> messages;
  for (std::size_t bytes = 0; messages.size() < most && bytes < page_bytes && rows.next();) {
    page_.push_back(rows.integer(id_column));
    bytes += messages.emplace_back(read_envelope(rows)).body.size();
  }
  return messages;
}

void QueueCursor::remove(std::span<const std::size_t> places) {
  if (places.empty()) return;
  std::vector<std::int64_t> ids;
  for (const std::size_t place : places) ids.push_back(page_.at(place));
  writer_->change(deadline(), [ids = std::move(ids)](Store& store) {
    for (const auto id : ids) store.remove_waiting(id);
  });
}

}  // namespace ferry::sqlite
