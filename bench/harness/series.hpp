#pragma once

#include <string>
#include <vector>

#include "harness/harness.hpp"

namespace ferry::bench {

/// Runs every round of a benchmark. A smoke run has one round, with few messages.
std::vector<Measured> measure(const Benchmark& benchmark, bool smoke);

/// Gives `run` a plan for Ferry's side, between the benchmark's other steps.
void once(const Benchmark& benchmark, bool smoke, const std::function<void(const Plan&)>& run);

/// Performs a side in this process.
Sample sample_here(const Side& side, const Plan& plan);

}  // namespace ferry::bench
