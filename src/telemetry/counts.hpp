#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "telemetry/families.hpp"
#include "telemetry/labels.hpp"

namespace ferry::telemetry {

/// A histogram of durations. That of prometheus-cpp takes a lock for each value.
class Histogram {
 public:
  void observe(std::chrono::microseconds value) noexcept;
  void add_to(prometheus::MetricFamily& family, Labels labels) const;

 private:
  static constexpr auto bounds_in_ms =
      std::to_array<std::int64_t>({1, 5, 10, 25, 50, 100, 250, 500, 1'000, 2'500, 5'000, 10'000,
                                   30'000, 60'000, 300'000, 900'000, 3'600'000});

  std::array<std::atomic<std::uint64_t>, bounds_in_ms.size() + 1> buckets_{};
  std::atomic<double> sum_in_us_ = 0;  // A backlog's ages would overflow an integer.
};

/// What the hooks have counted. Thread-safe.
class Counts {
 public:
  struct Publishes {
    void count(PublishStatus status, std::chrono::nanoseconds elapsed) noexcept;

    std::array<std::atomic<std::uint64_t>, status_names.size()> outcomes{};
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
  struct Deliveries {
    std::array<std::atomic<std::uint64_t>, ending_names.size()> outcomes{};
    Histogram duration;
    Histogram queue_time;
  };

  Deliveries& deliveries_of(const std::string& consumer, std::string_view handler);

  const std::uint64_t serial_;  ///< Unlike an address, it is never another's.
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Deliveries> deliveries_;
  Destinations<Publishes> publishes_;
};

}  // namespace ferry::telemetry
