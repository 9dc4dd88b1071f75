#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include <ferry/driver.hpp>

// Queues in a SQLite file, which the processes of one machine can share. See
// docs/drivers/sqlite.md.

namespace ferry::sqlite {

struct Options {
  /// The file is created if it is missing; its folder is not.
  std::string path{};
  /// How long a dead consumer's messages stay hidden. A living one renews its leases.
  Duration lease = std::chrono::seconds(30);
  /// The longest that an idle consumer goes without looking for messages.
  Duration poll_interval = Duration(20);
  /// How long a consumer waits for another process's write lock before it reports a failure.
  Duration lock_timeout = std::chrono::seconds(30);
};

/// Reads `sqlite:PATH[?NAME=VALUE&...]`. The path is taken as it is written, up to the last `?`.
/// Throws `ConfigError`.
Options parse_url(std::string_view url);

/// Opens nothing yet. Throws `ConfigError` if an option is out of range.
std::shared_ptr<Driver> driver(Options options);

}  // namespace ferry::sqlite
