#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "drivers/sqlite/database.hpp"

namespace ferry::sqlite {

/// Opens Ferry's file for durable writing, and gives a missing or empty one its tables.
/// Any other file is left as it is, with a `ConfigError`. After `Locked`, call it again.
std::unique_ptr<Database> open_for_writing(const std::string& path);

/// Throws `ConfigError` unless `version`, the file's `user_version`, is one that this code knows.
void check_version(const Database& database, std::int64_t version);

}  // namespace ferry::sqlite
