#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/judges.hpp"
#include "harness/run.hpp"

namespace ferry::bench {

/// Each step runs in a forked child, so main() must start no thread and open no connection.
using Step = std::function<void(Run&)>;

struct Side {
  std::string name = "Ferry";
  Step run{};
  /// In place of `run`: the arguments of a `Peer`. It gets two runs to warm up.
  std::vector<std::string> peer{};
  /// For a side too slow for the benchmark's number.
  std::optional<std::size_t> messages{};
};

/// Ferry, and what it is compared with. Rates swing between runs, so the sides take turns and a
/// result is the median of the rounds' ratios.
struct Benchmark {
  std::string name{};
  std::size_t messages = 0;
  int rounds = 5;
  std::vector<Side> sides{};  ///< Ferry first.
  Judge judge{};

  // All optional. Filling a queue in one of these costs the run no memory.
  Step set_up{};     ///< Before the first run.
  Step prepare{};    ///< Before each run of each side.
  Step clean_up{};   ///< After each.
  Step tear_down{};  ///< After the last.
};

/// The whole of a benchmark program's main(); docs/development.md lists its options. Results are
/// named PROGRAM/NAME. Returns 1 if a run fails; a missed target is only reported.
int run_suite(int argc, const char* const* argv, const std::vector<Benchmark>& suite);

/// Has a new process of this program do the run for Ferry's side of `benchmark`, under a command
/// such as a profiler, whose words are split at spaces.
void run_under(const std::string& command, const std::string& benchmark, const Plan& plan);

/// A variable that `./dev bench` exports. Throws if it is missing.
std::string require_env(const std::string& variable);

}  // namespace ferry::bench
