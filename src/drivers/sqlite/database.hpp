#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include <ferry/error.hpp>
#include <ferry/time.hpp>

struct sqlite3;
struct sqlite3_stmt;

// A thin layer over SQLite's C interface. One thread at a time uses a database and its statements.

namespace ferry::sqlite {

/// Another connection holds a lock that was needed. Nothing was changed.
class Locked : public BrokerError {
 public:
  explicit Locked(const std::string& path);
};

/// The disk had no room. The transaction was certainly not stored.
class DiskFull : public BrokerError {
 public:
  explicit DiskFull(const std::string& path);
};

/// Starts the text of an error about the file.
std::string file_named(const std::string& path);

/// Bytes to store as a BLOB. Other strings are stored as TEXT.
struct Blob {
  std::string_view bytes;
};

/// A connection. It never waits for a lock unless told to: it throws `Locked`. Its other failures
/// are `ConfigError` if only the user can mend them, and else `BrokerError`.
class Database {
 public:
  enum class IfMissing { create, fail };

  Database(std::string path, IfMissing if_missing);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] sqlite3* handle() const { return handle_.get(); }

  void execute(const std::string& sql);
  /// Ends the transaction, if one is open, without its changes.
  void roll_back() noexcept;
  /// Makes a statement that still runs at `deadline` fail.
  void interrupt_at(Deadline deadline);
  /// Throws if the path no longer leads to the open file, as what is written there would be lost.
  void check_in_place() const;

  /// The write-ahead log's length in pages, as of this connection's last commit.
  [[nodiscard]] int log_pages() const { return log_pages_; }
  /// Moves the log into the file so that the next writer starts it afresh, waiting for other
  /// connections until `deadline`. Returns whether it could.
  bool restart_log(Deadline deadline);

  /// Throws the exception that stands for a result code.
  [[noreturn]] void fail(int code) const;

 private:
  struct Close {
    void operator()(sqlite3* handle) const;
  };

  std::string path_;
  int log_pages_ = 0;
  Deadline wait_until_{};
  Deadline interrupt_at_{};
  std::unique_ptr<sqlite3, Close> handle_;
};

/// One execution of a statement, which holds its read lock until this goes.
class Rows {
 public:
  Rows(Database& database, sqlite3_stmt* statement) : database_(database), statement_(statement) {}
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows();

  /// Moves to the next row. Returns false if there is none.
  bool next();
  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] std::int64_t integer(int column) const;
  /// Valid until the next row. Empty for NULL.
  [[nodiscard]] std::string_view bytes(int column) const;

 private:
  Database& database_;
  sqlite3_stmt* statement_;
};

/// A prepared statement. Its values are not copied, so they must outlive the execution.
class Statement {
 public:
  Statement(Database& database, const std::string& sql);

  template <class... Values>
  [[nodiscard]] Rows query(const Values&... values) {
    [[maybe_unused]] int index = 0;
    (bind(++index, values), ...);
    return {database_, statement_.get()};
  }

  /// For a statement whose result is one integer.
  template <class... Values>
  [[nodiscard]] std::int64_t integer(const Values&... values) {
    auto rows = query(values...);
    rows.next();
    return rows.integer(0);
  }

  /// For a statement with no result. Returns whether it changed a row.
  template <class... Values>
  bool run(const Values&... values) {
    query(values...).next();
    return changed_a_row();
  }

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };

  void bind(int index, std::int64_t value);
  void bind(int index, std::string_view text);
  void bind(int index, Blob blob);
  void bind_null(int index);
  template <class Value>
  void bind(int index, const std::optional<Value>& value) {
    if (value) return bind(index, *value);
    bind_null(index);
  }
  [[nodiscard]] bool changed_a_row() const;

  Database& database_;
  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

/// The pause between tries for a lock. SQLite has no way to wait for one, and its own busy handler
/// sleeps ever longer, so that the longest waiter has the least chance.
inline constexpr std::chrono::microseconds lock_retry_pause{300};

/// Calls `attempt` until it does not throw `Locked`, or `deadline` has come.
template <class Attempt>
auto retry_while_locked(Deadline deadline, const Attempt& attempt) {
  while (true) {
    try {
      return attempt();
    } catch (const Locked&) {
      if (std::chrono::steady_clock::now() >= deadline) throw;
    }
    std::this_thread::sleep_for(lock_retry_pause);
  }
}

}  // namespace ferry::sqlite
