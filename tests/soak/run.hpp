#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "soak/trend.hpp"

namespace ferry::soak {

struct Findings {
  std::int64_t messages = 0;
  std::int64_t retries = 0;
  int outages = 0;
  Trend trend{};
};

/// Keeps a worker process under load for `length`, and takes its broker away again and again.
/// Throws if it loses a message, dies, or does not come back.
Findings run(const std::string& driver, std::chrono::milliseconds length);

}  // namespace ferry::soak
