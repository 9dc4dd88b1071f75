#include "outbox/databases.hpp"

#include <ferry/sql/postgres.hpp>
#include <ferry/sql/sqlite.hpp>

namespace ferry::outbox {

sql::Database open_database(const std::string& place) {
  return place.starts_with("postgresql:") ? sql::postgres(place) : sql::sqlite(place);
}

std::string new_schema(const std::string& url, const std::string& name) {
  sql::postgres(url).execute("CREATE SCHEMA \"" + name + '"');
  return url + "?options=-csearch_path%3D" + name + "&application_name=" + name;
}

}  // namespace ferry::outbox
