#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "harness/run.hpp"

// Judges turn the samples of a benchmark into results.

namespace ferry::bench {

/// One side's sample from each round.
struct Measured {
  std::string name{};
  std::vector<Sample> rounds{};
};

struct Spread {
  double min = 0;
  double median = 0;
  double max = 0;
};

struct Result {
  std::string part{};  ///< Tells apart the results of a benchmark that has several.
  std::string baseline{};
  std::string metric{};
  /// Over the rounds: Ferry's figure divided by the baseline's, or alone if there is no baseline.
  Spread ratio{};
  double target = 0;
  bool lower_is_better = false;
  bool met = false;
  std::size_t rounds = 0;
  /// Medians, and the most memory that any run took.
  Sample ferry_run{};
  std::optional<Sample> baseline_run{};
  std::vector<std::pair<std::string, double>> details{};
};

/// Ferry is the first of the sides.
using Judge = std::function<std::vector<Result>(const std::vector<Measured>& sides)>;

/// Ferry's rate should be at least this multiple of the second side's.
Judge rate_of(double target);

/// The same against a rate that nothing could pass, within a ceiling on memory.
Judge share_of_ideal(double ideal_rate, double target, double target_mib);

/// The figures are latencies in µs. Ferry's should be within the ratio or within the excess.
Judge latency_within(double ratio, double excess_us);

/// Ferry's figure should not pass the ceiling. Other sides' figures become details, by their names.
Judge figure_under(std::string metric, double ceiling);

struct PeerTargets {
  double rate = 1;
  std::optional<double> cpu{};
  double memory = 1;
  /// If set, the second side is a raw loop, and this share of its rate also meets the target where
  /// the broker is the limit: the loop misses that target too, and uses less CPU than the broker.
  std::optional<double> raw_loop_rate{};
};

/// The targets apply to the fastest peer. Each slower one gets a result for its rate.
Judge against_peers(PeerTargets targets);

}  // namespace ferry::bench
