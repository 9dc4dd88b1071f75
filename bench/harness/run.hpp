#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <latch>
#include <optional>
#include <string>
#include <vector>

namespace ferry::bench {

/// What the measured part of one run took.
struct Sample {
  double messages_per_second = 0;
  double cpu_us_per_message = 0;
  double peak_mib = 0;
};

/// One run of one side of a pair. It has a process to itself, and fails unless it calls start()
/// and stop() and accounts for every message.
class Run {
 public:
  Run(std::string name, std::size_t messages, bool is_baseline);

  /// A name that no other run has, for its queue.
  const std::string& name() const { return name_; }
  /// A folder of its own under the working directory, as the temporary one may not be on a disk.
  std::filesystem::path directory() const { return std::filesystem::absolute(name_); }
  std::size_t messages() const { return seen_.size(); }
  bool is_baseline() const { return is_baseline_; }

  /// These enclose the measured part.
  void start();
  void stop();

  /// Notes that a message, numbered from 0, has arrived; a repeat does not count. Thread-safe.
  void arrived(std::size_t sequence) {
    if (!seen_.at(sequence).test_and_set(std::memory_order_relaxed)) missing_.count_down();
  }
  bool all_arrived() const { return missing_.try_wait(); }
  void wait_for_all() const { missing_.wait(); }

  /// In place of arrived(), for a run that publishes: how many messages the broker has.
  void confirmed(std::size_t count) { confirmed_ = count; }

  /// For the harness. Both throw if a message is missing.
  void check_complete() const;
  Sample sample() const;

 private:
  struct Reading {
    std::chrono::steady_clock::time_point time;
    std::chrono::duration<double, std::micro> cpu;
    double peak_mib;
  };
  static Reading read_meters();

  std::string name_;
  bool is_baseline_;
  std::vector<std::atomic_flag> seen_;
  std::latch missing_;
  std::size_t confirmed_ = 0;
  std::optional<Reading> start_;
  std::optional<Reading> stop_;
};

}  // namespace ferry::bench
