#pragma once

#include <atomic>
#include <chrono>
#include <latch>
#include <mutex>
#include <string>
#include <vector>

#include <unistd.h>

#include "harness/meters.hpp"

namespace ferry::bench {

using Instant = std::chrono::steady_clock::time_point;

/// What the measured part of one run took.
struct Sample {
  double messages_per_second = 0;
  double cpu_us_per_message = 0;
  double peak_mib = 0;
  double broker_cpu_us_per_message = 0;
  double figure = 0;  ///< See `Run::figure`.
};

/// What the steps of one run share. Each name is also a folder in the working directory, since the
/// temporary one may not be on a disk.
struct Plan {
  std::string name{};    ///< No other run has it, so it suits a queue.
  std::string series{};  ///< All runs of one benchmark have it.
  std::size_t messages = 0;
  bool is_baseline = false;
};

/// One run of one side, in a process of its own. It fails unless it accounts for every message.
class Run {
 public:
  /// `subject` is the process whose CPU time and memory count.
  explicit Run(Plan plan, pid_t subject = ::getpid());

  const Plan& plan() const { return plan_; }
  const std::string& name() const { return plan_.name; }
  const std::string& series() const { return plan_.series; }
  std::size_t messages() const { return plan_.messages; }
  bool is_baseline() const { return plan_.is_baseline; }

  /// These enclose the measured part, and only the first call of each counts. Without them it runs
  /// from the first arrival to the last, which leaves out connecting and closing. Thread-safe.
  void start();
  void stop() { stop_after(messages()); }
  void stop_after(std::size_t measured_messages);

  /// Notes that a message, numbered from 0, has arrived; a repeat does not count. Thread-safe.
  void arrived(std::size_t sequence) {
    if (seen_.at(sequence).test_and_set(std::memory_order_relaxed)) return;
    if (!arrival_times_.empty()) arrival_times_[sequence] = Instant::clock::now();
    const auto count = ++arrivals_;
    if (count == 1 || count == messages()) pass_milestone(count);
  }
  std::size_t arrivals() const { return arrivals_; }
  bool all_arrived() const { return arrivals_ == messages(); }
  void wait_for_first() const { first_.wait(); }
  void wait_for_all() const { last_.wait(); }

  /// Call it before anything arrives.
  void keep_arrival_times() { arrival_times_.resize(messages()); }
  const std::vector<Instant>& arrival_times() const { return arrival_times_; }

  /// In place of arrived(), where a broker or a peer does the counting.
  void confirmed(std::size_t count) { confirmed_ = count; }

  /// For a benchmark that measures something other than a rate.
  void figure(double value) { figure_ = value; }

  /// Throws if a message is missing.
  Sample sample() const;

 private:
  struct Reading {
    Instant time{};
    Microseconds cpu{};
    Microseconds broker_cpu{};
  };
  Reading read_meters() const;
  void pass_milestone(std::size_t count);

  Plan plan_;
  pid_t subject_;
  std::vector<pid_t> broker_ = broker_processes();

  std::vector<std::atomic_flag> seen_;
  std::vector<Instant> arrival_times_;
  std::atomic<std::size_t> arrivals_ = 0;
  std::latch first_{1};
  std::latch last_{1};
  std::size_t confirmed_ = 0;

  std::once_flag started_;
  std::once_flag stopped_;
  Reading start_;
  Reading stop_;
  std::size_t measured_messages_ = 0;
  double peak_mib_ = 0;
  double figure_ = 0;
};

}  // namespace ferry::bench
