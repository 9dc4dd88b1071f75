#pragma once

#include <string>

#include <ferry/sql.hpp>

namespace ferry::outbox {

/// Takes a PostgreSQL URL, or the path of a SQLite file.
sql::Database open_database(const std::string& place);

/// Makes a schema on a PostgreSQL server, and returns a URL that sees only that.
std::string new_schema(const std::string& url, const std::string& name);

}  // namespace ferry::outbox
