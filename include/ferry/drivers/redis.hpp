#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <ferry/driver.hpp>
#include <ferry/drivers/tls.hpp>

// Redis Streams. docs/drivers/redis.md describes the keys and fields.

namespace ferry::redis {

struct Options {
  std::string host{};
  std::uint16_t port = 6379;
  std::string user{};  ///< An ACL user. Else the default one.
  std::string password{};
  int database = 0;
  std::optional<TlsOptions> tls{};

  /// How long a dead worker's entries stay with it. Give all workers of a group the same.
  Duration lease = std::chrono::seconds(30);
  /// How often a consumer looks for entries that have come due, or been released or abandoned.
  Duration poll_interval{200};
  /// A connection that is silent for this long, with a command unanswered, is replaced.
  Duration request_timeout = std::chrono::seconds(10);
  /// The field of an entry that holds the body. All others are headers.
  std::string body_field = "body";
};

/// Reads `redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE][?NAME=VALUE...]`. The names are those
/// of the options from `lease` on, and of `TlsOptions`. Throws `ConfigError`.
Options parse_url(std::string_view url);

/// Does no I/O. Throws `ConfigError`.
std::shared_ptr<Driver> driver(Options options);

}  // namespace ferry::redis
