#pragma once

#include <exception>
#include <optional>
#include <string>
#include <string_view>

#include <ferry/envelope.hpp>

namespace ferry {

/// Why a message will not be tried again.
enum class Reason {
  no_handler,
  decode,
  validation,
  non_retryable,
  max_attempts,
  crash_loop,
  version,
  unauthorized,
  sealed,
};

/// The reason as a dead letter's header spells it, such as "max-attempts".
std::string_view to_string(Reason reason);

/// What a consumer's error handler is told.
struct Failure {
  Reason reason = Reason::non_retryable;
  std::string error{};
  std::exception_ptr exception{};  ///< Null if nothing was thrown.
};

/// What an error handler wants done with a message that has failed for good.
enum class Disposal { dead_letter, ack };

/// A message in a dead-letter queue. If Ferry did not put it there, only `message` is filled in.
struct DeadLetter {
  Envelope message{};
  std::string reason{};
  std::string error{};
  int attempts = 0;
  std::string queue{};  ///< Where it failed.
  std::optional<Timestamp> failed_at{};
  std::string group{};  ///< The group that failed it, if its consumer named one.
  int redrives = 0;     ///< How often it was sent round again before.
};

}  // namespace ferry
