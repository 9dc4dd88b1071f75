#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/service.hpp"

// What the drivers' tests add to the conformance suite's own tools.

namespace ferry::conformance {

/// Keeps the warnings and errors of all that a trial starts from now on.
class CapturedLog {
 public:
  explicit CapturedLog(Trial& trial);

  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool has(std::string_view part) const {
    return text().find(part) != std::string::npos;
  }

 private:
  std::shared_ptr<spdlog::sinks::sink> sink_;
};

void await_state(const Service& service, ConsumerState state);

/// Publishes until the broker confirms, as a producer does while its link recovers.
void publish_patiently(Trial& trial, const Envelope& envelope);

/// Requires that a new message gets through to a new consumer.
void expect_round_trip(Trial& trial);

/// Why a consumer cannot start. Empty if it can; any error but a `ConfigError` is thrown.
std::string refusal_to_start(const Trial& trial);
inline std::string refusal_to_start(const Target& target) {
  return refusal_to_start(Trial{target});
}

/// A trial of a new reply queue.
Trial caller_at(const Target& target);

/// The ready, in-flight and delayed counts of the trial's queue or group.
std::vector<std::uint64_t> counts_of(Trial& trial);

}  // namespace ferry::conformance
