#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ferry/connection.hpp>
#include <ferry/detail/name.hpp>
#include <ferry/sql.hpp>

// Publishes a message if, and only if, a database transaction commits. Link `ferry::outbox`.

namespace ferry {
struct PublishOptions;
}

namespace ferry::outbox {

/// Creates the tables, unless they exist. Throws `ConfigError` if they are of another version.
void create_tables(const sql::Database& database);

/// Writes `message` in the transaction that is open, for a `Relay` to send, and returns its id.
/// Throws `PublishRefused`, before any statement, if it cannot be stored as it is.
std::string publish(const sql::Database& database, Outgoing message, const Limits& limits = {});

namespace detail {
/// A connection to no broker, whose publishers can only `prepare`.
const Connection& unconnected();
}  // namespace detail

/// The same for an event of a contract, as `Publisher::publish` takes it. It needs
/// <ferry/ferry.hpp>.
template <ferry::detail::Name Type = "", class AnyContract, class Payload,
          class Given = PublishOptions>
  requires(!std::same_as<AnyContract, Outgoing>)
std::string publish(const sql::Database& database, const AnyContract& contract,
                    const Payload& payload, Given options = {}) {
  const auto publisher = detail::unconnected().publisher(contract);
  return outbox::publish(database, publisher.template prepare<Type>(payload, std::move(options)));
}

struct RelayOptions {
  int batch = 500;  ///< The most rows that are read, or await confirmation, at once.
  Duration poll_interval = std::chrono::milliseconds(50);
  /// How long after the working relay dies another takes over.
  Duration lease = std::chrono::seconds(10);
  /// A row is parked once a broker that works has refused it this often.
  int attempts = 10;
  Duration retry_delay = std::chrono::seconds(1);  ///< It doubles with each failure of the row.
  Duration max_retry_delay = std::chrono::seconds(30);
  /// How long a stop waits for the confirmations that are due.
  Duration stop_timeout = std::chrono::seconds(5);
};

struct RelayStatus {
  bool leading = false;  ///< It holds the lease. If not, it stands by.
  std::uint64_t sent = 0;
  std::uint64_t failed = 0;  ///< Publishes that were refused, or had no answer.
  std::uint64_t parked = 0;
  std::string error{};  ///< What keeps it from working at all, such as a lost database.
};

/// Sends the committed rows on a thread of its own, in order for each queue and key, and removes
/// each once it is confirmed. Any number may run: one works, and the others stand by. Thread-safe.
class Relay {
 public:
  /// `open` gives a connection for the relay alone. It is called here, and on the relay's thread
  /// after a database error. Throws `ConfigError`, or `sql::DatabaseError`.
  Relay(std::function<sql::Database()> open, Connection connection, RelayOptions options = {});
  /// Stops, and waits for the thread.
  ~Relay();
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  /// Looks for rows now. Call it after a commit, to spare that row the poll interval.
  void wake();
  /// Returns within `stop_timeout`: true if every answer was recorded and the lease given up.
  /// If not, nothing is lost, but the next relay may send some rows again.
  bool stop();
  [[nodiscard]] RelayStatus status() const;

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

// For monitoring and for tools.

struct Backlog {
  std::int64_t rows = 0;  ///< All that are not sent yet.
  std::int64_t parked = 0;
  std::optional<Timestamp> oldest{};
};

[[nodiscard]] Backlog backlog(const sql::Database& database);

/// A row whose last publish failed. The later rows of its queue and key wait for it.
struct FailedRow {
  std::int64_t row = 0;
  bool parked = false;  ///< If not, the relay still tries it.
  int failures = 0;
  std::string error{};
  std::string queue{};
  std::optional<std::string> key{};
  std::string id{};
  std::string type{};
  Timestamp written_at{};
};

/// At most `limit` of them, in order, from the row after `after`.
[[nodiscard]] std::vector<FailedRow> failed_rows(const sql::Database& database,
                                                 std::int64_t after = 0, int limit = 1000);

// These return false if no failed row has that number.

/// Has the relay send a failed row again now, with all of its attempts.
bool retry(const sql::Database& database, std::int64_t row);
/// Deletes a failed row unsent, so that the rows behind it go on.
bool drop(const sql::Database& database, std::int64_t row);

}  // namespace ferry::outbox
