#pragma once

#include <ferry/drivers/sqlite.hpp>

namespace ferry::sqlite {

/// Throws `ConfigError` for an option that cannot work.
void check(const Options& options);

}  // namespace ferry::sqlite
