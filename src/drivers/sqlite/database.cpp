#include "drivers/sqlite/database.hpp"

#include <system_error>
#include <utility>

#include <sqlite3.h>

#include <ferry/log.hpp>

namespace ferry::sqlite {
namespace {

bool has_passed(const void* deadline) {
  return std::chrono::steady_clock::now() >= *static_cast<const Deadline*>(deadline);
}

int pause_before_deadline(void* deadline, int /*tries*/) {
  if (has_passed(deadline)) return 0;
  std::this_thread::sleep_for(lock_retry_pause);
  return 1;
}

int note_log_pages(void* target, sqlite3* /*handle*/, const char* /*schema*/, int pages) {
  *static_cast<int*>(target) = pages;
  return SQLITE_OK;
}

std::string system_cause(sqlite3* handle) {
  const int number = sqlite3_system_errno(handle);
  return number == 0 ? "" : " (" + std::generic_category().message(number) + ")";
}

/// SQLite would take a null pointer for NULL.
const char* never_null(std::string_view bytes) {
  return bytes.empty() ? "" : bytes.data();
}

}  // namespace

std::string file_named(const std::string& path) {
  return "the SQLite file \"" + printable(path) + '"';
}

Locked::Locked(const std::string& path)
    : BrokerError(file_named(path) +
                  " stays locked: look for a process that is stopped or has a transaction open") {}

DiskFull::DiskFull(const std::string& path)
    : BrokerError(file_named(path) + " cannot grow because its disk is full: free some space") {}

void Database::Close::operator()(sqlite3* handle) const {
  sqlite3_close_v2(handle);
}

Database::Database(std::string path, IfMissing if_missing) : path_(std::move(path)) {
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX |
                    (if_missing == IfMissing::create ? SQLITE_OPEN_CREATE : 0);
  sqlite3* opened = nullptr;
  const int code = sqlite3_open_v2(path_.c_str(), &opened, flags, nullptr);
  handle_.reset(opened);
  if (code != SQLITE_OK) fail(code);
  if (sqlite3_db_readonly(opened, "main") == 1) fail(SQLITE_READONLY);

  sqlite3_busy_handler(opened, pause_before_deadline, &wait_until_);
  // This also turns off automatic checkpoints, which never catch up with several busy writers.
  sqlite3_wal_hook(opened, note_log_pages, &log_pages_);
}

void Database::execute(const std::string& sql) {
  const int code = sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr);
  if (code != SQLITE_OK) fail(code);
}

void Database::roll_back() noexcept {
  if (sqlite3_get_autocommit(handle()) == 0) {
    sqlite3_exec(handle(), "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

void Database::interrupt_at(Deadline deadline) {
  constexpr int instructions_between_looks = 100'000;
  interrupt_at_ = deadline;
  sqlite3_progress_handler(
      handle(), instructions_between_looks, [](void* due) { return has_passed(due) ? 1 : 0; },
      &interrupt_at_);
}

void Database::check_in_place() const {
  int moved = 0;
  sqlite3_file_control(handle(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  if (moved == 0) return;
  throw ConfigError(file_named(path_) +
                    " was moved or deleted while in use: restart every process that uses it");
}

bool Database::restart_log(Deadline deadline) {
  wait_until_ = deadline;
  int code = SQLITE_OK;
  do {  // SQLite's own waiting does not cover another connection's checkpoint.
    code = sqlite3_wal_checkpoint_v2(handle(), "main", SQLITE_CHECKPOINT_RESTART, nullptr, nullptr);
  } while (code == SQLITE_BUSY && pause_before_deadline(&deadline, 0) != 0);
  wait_until_ = {};
  if (code != SQLITE_OK) return false;
  log_pages_ = 0;
  return true;
}

void Database::fail(int code) const {
  const auto file = file_named(path_);
  switch (code) {
    case SQLITE_BUSY:
      throw Locked(path_);
    case SQLITE_FULL:
      throw DiskFull(path_);
    case SQLITE_NOTADB:
      throw ConfigError(file + " is not a database: give Ferry a file of its own");
    case SQLITE_CORRUPT:
      throw ConfigError(file + " is damaged: restore it, or try the sqlite3 tool's .recover");
    case SQLITE_READONLY:
      throw ConfigError(file + " is read-only: Ferry must be able to write to it and its folder");
    case SQLITE_CANTOPEN:
      throw ConfigError(file + " cannot be opened" + system_cause(handle()) +
                        ": Ferry must be able to write to it and its folder");
    case SQLITE_IOERR:
      throw BrokerError(file + " had a disk error" + system_cause(handle()));
    case SQLITE_INTERRUPT:
      throw BrokerError(file + " could not be read in time");
    default:
      throw BrokerError(file + " failed: " + printable(sqlite3_errmsg(handle())));
  }
}

Rows::~Rows() {
  sqlite3_reset(statement_);
}

bool Rows::next() {
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_.fail(code);
  return code == SQLITE_ROW;
}

bool Rows::is_null(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

std::int64_t Rows::integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string_view Rows::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  if (data == nullptr) {
    if (sqlite3_errcode(database_.handle()) == SQLITE_NOMEM) database_.fail(SQLITE_NOMEM);
    return {};
  }
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

void Statement::Finalize::operator()(sqlite3_stmt* statement) const {
  sqlite3_finalize(statement);
}

Statement::Statement(Database& database, const std::string& sql) : database_(database) {
  sqlite3_stmt* prepared = nullptr;
  const int code = sqlite3_prepare_v2(database.handle(), sql.c_str(), -1, &prepared, nullptr);
  statement_.reset(prepared);
  if (code != SQLITE_OK) database.fail(code);
}

void Statement::bind(int index, std::int64_t value) {
  const int code = sqlite3_bind_int64(statement_.get(), index, value);
  if (code != SQLITE_OK) database_.fail(code);
}

void Statement::bind(int index, std::string_view text) {
  const int code = sqlite3_bind_text64(statement_.get(), index, never_null(text), text.size(),
                                       SQLITE_STATIC, SQLITE_UTF8);
  if (code != SQLITE_OK) database_.fail(code);
}

void Statement::bind(int index, Blob blob) {
  const int code = sqlite3_bind_blob64(statement_.get(), index, never_null(blob.bytes),
                                       blob.bytes.size(), SQLITE_STATIC);
  if (code != SQLITE_OK) database_.fail(code);
}

void Statement::bind_null(int index) {
  const int code = sqlite3_bind_null(statement_.get(), index);
  if (code != SQLITE_OK) database_.fail(code);
}

bool Statement::changed_a_row() const {
  return sqlite3_changes(database_.handle()) > 0;
}

}  // namespace ferry::sqlite
