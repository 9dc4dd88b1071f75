#pragma once

#include <algorithm>

#include <ferry/time.hpp>

namespace ferry::cli {

/// How soon a handler notices a timeout or a drain.
inline constexpr Duration tick(20);

/// The process ends at a drain's deadline, so work is cut short early enough to settle before it.
struct DrainPatience {
  DrainPatience(Duration drain_timeout, Duration kill_after)
      : grace(std::min(kill_after, drain_timeout / 10)), wait(drain_timeout - 2 * grace) {}

  Duration grace;  ///< For the work to end, and as much again for the settlement.
  Duration wait;   ///< From the start of the drain to the cut.
};

}  // namespace ferry::cli
