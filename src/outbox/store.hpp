#pragma once

#include <span>
#include <string>
#include <vector>

#include <ferry/envelope.hpp>
#include <ferry/sql.hpp>

namespace ferry::outbox {

/// The `held_until` of a parked row.
inline constexpr std::int64_t parked_until = INT64_MAX;

/// Names a row. A restore or a failover can give its id to another, which has another nonce.
struct RowId {
  std::int64_t id = 0;
  std::int64_t nonce = 0;
};

/// What is known of a row's failed publishes.
struct History {
  int failures = 0;
  bool overtaken = false;  ///< The broker has confirmed a message that was sent after this one.
  int refusals = 0;        ///< The failures that were the row's own fault.
};

struct DueRow {
  RowId row;
  History history;
  std::size_t bytes = 0;
  Outgoing outgoing{};
  std::string damage{};  ///< Why it cannot be read, if it cannot.
};

/// The relay's statements. It keeps no position in the table: whatever is there is still to be
/// sent, so a row that is committed late is not passed over.
class Store {
 public:
  /// Throws `ConfigError` unless the tables are there.
  explicit Store(sql::Database database);

  /// Takes or renews the lease. False if another has it.
  bool lease(const std::string& holder, Duration length);
  void end_lease(const std::string& holder);

  /// The oldest rows that are neither held nor behind a held row of their key. The last may take
  /// them past `bytes`.
  std::vector<DueRow> due(std::size_t count, std::size_t bytes);
  /// Keeps rows, and those behind them, out of `due` for a time.
  void hold(std::span<const RowId> rows, Duration time);

  /// The database ends it if this host is silent for about `lease`.
  [[nodiscard]] sql::Transaction begin(Duration lease) const;
  void remove(std::span<const RowId> rows);
  /// Notes that every failed row has been overtaken, and lets those that had not be tried at once.
  void overtake_failed_rows();
  /// With no `delay`, it parks the row.
  void fail(RowId row, History history, const std::string& error, std::optional<Duration> delay);

 private:
  sql::Database database_;
};

}  // namespace ferry::outbox
