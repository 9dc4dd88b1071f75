#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ferry/sql.hpp>

// The stored format, which docs/outbox.md describes, and all that differs between the dialects.

namespace ferry::sql {

struct Tables {
  std::string_view name;
  std::int64_t version;
  std::span<const std::string_view> definitions;
};

extern const Tables outbox_tables;
extern const Tables inbox_tables;

/// An entry of a PostgreSQL index holds about 2,700 bytes. Names and keys in one stay within this.
inline constexpr std::size_t max_indexed_bytes = 2048;

/// Writes out the words in braces, such as `{now}`, for the database's dialect.
std::string in_dialect(const Database& database, std::string_view text);

/// For use in a `catch`: throws `ConfigError` if the cause is a missing table, else rethrows.
[[noreturn]] void explain_failure(const Tables& tables);

/// Runs one of Ferry's statements on `tables`.
template <class... Values>
std::vector<Row> run(const Database& database, const Tables& tables, std::string_view text,
                     const Values&... values) try {
  return database.execute(in_dialect(database, text), values...);
} catch (...) {
  explain_failure(tables);
}

/// The value of a parameter for `id {in list} $1 {end}`.
std::string list_of(const Database& database, std::span<const std::int64_t> numbers);

void create(const Database& database, const Tables& tables);
/// Throws `ConfigError` unless the tables exist, in the version that this code knows.
void check_version(const Database& database, const Tables& tables);
/// Throws `DatabaseError` if what is written now would not share the fate of the caller's work.
void require_transaction(const Database& database, const Tables& tables);

}  // namespace ferry::sql
