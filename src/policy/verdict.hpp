#pragma once

#include <exception>
#include <string>

#include <ferry/hooks.hpp>
#include <ferry/outcome.hpp>
#include <ferry/retry.hpp>

namespace ferry::policy {

enum class Phase {
  serving,
  draining,
  out_of_time,  ///< The drain has reached its deadline, and has asked handlers to stop.
};

/// How an attempt ended.
struct Ending {
  Outcome outcome = Outcome::ack();
  std::exception_ptr exception{};  ///< If set, the outcome means nothing.
};

/// Decides what becomes of a message after attempt number `attempt`.
DeliveryResult judge(const Ending& ending, const Retry& retry, int attempt, Phase phase);

bool is_success(const Ending& ending);

/// A message that will not be tried again.
DeliveryResult failed_for_good(Reason reason, std::string error);

/// A message under which the process has died `crashes` times.
DeliveryResult crash_loop(int crashes);

/// The text of any exception; never empty.
std::string text_of(const std::exception_ptr& exception);

}  // namespace ferry::policy
