#pragma once

#include "harness/run.hpp"

namespace ferry::bench {

/// Sends a run's messages at 1,000/s. Latency counts from when a message was due, not from when it
/// was sent, so a stalled sender cannot hide a stall.
class Schedule {
 public:
  explicit Schedule(Run& run) : run_{run} { run.keep_arrival_times(); }

  /// Message 0 is due at once, and the clock starts when it has arrived, with every link open.
  void wait_until_due(std::size_t sequence);
  bool is_due(std::size_t sequence) const;

  /// Makes the p99 in µs the run's figure. The first tenth of the messages is a warm-up.
  void finish();

 private:
  Instant due(std::size_t sequence) const;

  Run& run_;
  Instant origin_{};
};

/// The smallest of `values` that this share of them does not exceed.
double percentile(std::vector<double> values, double share);

}  // namespace ferry::bench
