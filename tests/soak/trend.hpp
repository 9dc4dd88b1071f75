#pragma once

#include <span>
#include <string>
#include <vector>

#include "soak/usage.hpp"

namespace ferry::soak {

/// How a process's usage moved over a run. The first quarter of the run is its warm-up.
struct Trend {
  Usage warm{};  ///< The medians of the second quarter.
  Usage last{};  ///< The medians of the last.

  /// Takes at least four samples.
  static Trend of(std::span<const Usage> samples);

  /// The names of whatever rose by more than pools and the allocator explain.
  [[nodiscard]] std::vector<std::string> grown() const;
};

}  // namespace ferry::soak
