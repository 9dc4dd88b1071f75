#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/run.hpp"

namespace ferry::bench {

/// Each step runs in a forked child, so main() must start no thread and open no connection.
using Step = std::function<void(Run&)>;

/// Ferry against a baseline that does the same work. Rates swing between runs, so the two take
/// turns and the result is the median of the rounds' ratios.
struct Pair {
  std::string name{};
  /// Says what the baseline is.
  std::string baseline{};
  /// The least that Ferry's rate over the baseline's should be.
  double target = 1;
  /// The most memory that Ferry should need.
  std::optional<double> target_mib{};
  std::size_t messages = 0;
  /// For a baseline too slow for as many.
  std::optional<std::size_t> baseline_messages{};
  int rounds = 5;

  /// Optional, before each run of either side: filling a queue here costs the run no memory.
  Step prepare{};
  Step run_ferry{};
  Step run_baseline{};
  /// Optional, after each run of either side.
  Step clean_up{};
};

/// One figure that should stay at or under a ceiling.
struct Figure {
  std::string name{};
  std::string metric{};
  double ceiling = 0;
  std::size_t messages = 0;
  /// Accounts for every message, like a pair's run, but need not call start() and stop().
  std::function<double(Run&)> measure{};
};

struct Suite {
  std::vector<Pair> pairs{};
  std::vector<Figure> figures{};
};

/// The whole of a benchmark's main(), which takes [--json] [FILTER]. Results are named
/// PROGRAM/NAME. Returns 1 if a run fails; a missed target is only reported.
int run_suite(int argc, const char* const* argv, const Suite& suite);

/// A variable that `./dev brokers env` exports. Throws if it is missing.
std::string require_env(const std::string& variable);

}  // namespace ferry::bench
