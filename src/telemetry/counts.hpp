#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "telemetry/families.hpp"
#include "telemetry/labels.hpp"

namespace ferry::telemetry {

/// A sum that any thread may read, but only one at a time may add to. So adding costs no atomic
/// read-modify-write, as it does in prometheus-cpp.
class Tally {
 public:
  void add(double amount) noexcept { sum_.store(value() + amount, std::memory_order_relaxed); }
  [[nodiscard]] double value() const noexcept { return sum_.load(std::memory_order_relaxed); }

 private:
  std::atomic<double> sum_ = 0;
};

/// Durations, in tallies.
class Histogram {
 public:
  void observe(std::chrono::duration<double> value) noexcept;
  void add(const Histogram& other) noexcept;
  void add_to(prometheus::MetricFamily& family, Labels labels) const;

 private:
  static constexpr auto bounds = std::to_array<double>(
      {0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600});

  std::array<Tally, bounds.size() + 1> buckets_;
  Tally seconds_;
};

/// What the hooks have counted. Thread-safe.
class Counts {
 public:
  struct Publishes {
    void count(PublishStatus status, std::chrono::nanoseconds elapsed);

    std::mutex counting;
    std::array<Tally, status_names.size()> outcomes;
    Histogram duration;
  };

  Counts();

  /// Takes a lock only when a thread first meets a handler.
  void count(const Message& message, const DeliveryResult& result);
  Publishes& publishes_to(const Outgoing& outgoing) {
    return publishes_.entry_for(outgoing).second;
  }

  [[nodiscard]] Families collect() const;

 private:
  /// One thread's part of a handler's counts. When that thread ends, another takes it over.
  struct Deliveries {
    void add(const Deliveries& other) noexcept;

    std::atomic<bool> taken = false;
    std::array<Tally, ending_names.size()> outcomes;
    Histogram duration;
    Histogram queue_time;
  };

  Deliveries& deliveries_of(const std::string& consumer, std::string_view handler);
  std::shared_ptr<Deliveries> take_part(const std::string& consumer, std::string_view handler);

  const std::uint64_t serial_;  ///< Unlike an address, it is never another's.
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, std::vector<std::shared_ptr<Deliveries>>> parts_;
  Destinations<Publishes> publishes_;
};

}  // namespace ferry::telemetry
