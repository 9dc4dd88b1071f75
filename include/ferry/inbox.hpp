#pragma once

#include <ferry/message.hpp>
#include <ferry/sql.hpp>
#include <ferry/time.hpp>

// Gives a message one effect on a database, however often it is delivered. Link `ferry::outbox`.

namespace ferry::inbox {

/// A message that comes again after its record has expired takes effect again.
inline constexpr Duration default_keep = std::chrono::days(7);

/// Creates the tables, unless they exist. Throws `ConfigError` if they are of another version.
void create_tables(const sql::Database& database);

/// Records `message` in the transaction that is open, for at least `keep`. Returns false if its
/// queue and group have handled it before; if another worker is at it now, this waits to learn
/// whether that one commits. Throws `NonRetryable` if the message's id cannot identify it.
[[nodiscard]] bool record(const sql::Database& database, const Message& message,
                          Duration keep = default_keep);

/// Begins a transaction that has recorded `message`. Throws `Skip` if it was handled before.
[[nodiscard]] sql::Transaction begin(const sql::Database& database, const Message& message,
                                     Duration keep = default_keep);

/// `begin` as a factory: with `ferry::per_message(ferry::inbox::transaction())`, handlers may take
/// a `sql::Transaction&`, and are not called for a repeat.
[[nodiscard]] inline auto transaction(Duration keep = default_keep) {
  return [keep](sql::Database& database, const Message& message) {
    return inbox::begin(database, message, keep);
  };
}

}  // namespace ferry::inbox
