#pragma once

#include <span>
#include <string>

#include <ferry/consumer.hpp>

namespace ferry::telemetry {

struct Health {
  bool ok = false;
  std::string json{};
};

/// Fails only for what a restart may cure, which a broker's outage is not.
Health liveness(std::span<const ConsumerStatus> consumers);
Health readiness(std::span<const ConsumerStatus> consumers);

}  // namespace ferry::telemetry
