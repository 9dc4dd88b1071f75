#include "telemetry/counts.hpp"

#include <algorithm>
#include <limits>

#include <ferry/consumer_definition.hpp>

namespace ferry::telemetry {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;
using std::chrono::microseconds;

constexpr auto relaxed = std::memory_order_relaxed;

std::atomic<std::uint64_t> serials = 0;

void add_outcomes(MetricFamily& family, const Labels& labels,
                  std::span<const std::string_view> names,
                  std::span<const std::atomic<std::uint64_t>> counts) {
  for (std::size_t index = 0; index < names.size(); ++index) {
    Labels all = labels;
    all.push_back({"outcome", std::string(names[index])});
    add_value(family, std::move(all), static_cast<double>(counts[index].load(relaxed)));
  }
}

/// A timestamp is the producer's to choose. One from the future counts as no wait, and one from
/// before 1970 as none at all.
std::optional<Duration> time_in_queue(const Message& message) {
  const auto published = message.timestamp();
  if (!published || *published <= Timestamp() || message.attempt() > 1) return std::nullopt;
  return std::max(message.received_at() - *published, Duration::zero());
}

}  // namespace

void Histogram::observe(microseconds value) noexcept {
  std::size_t index = 0;
  while (index < bounds_in_ms.size() && value > Duration(bounds_in_ms[index])) ++index;
  buckets_[index].fetch_add(1, relaxed);
  if (value > microseconds::zero())
    sum_in_us_.fetch_add(static_cast<double>(value.count()), relaxed);
}

void Histogram::add_to(MetricFamily& family, Labels labels) const {
  prometheus::ClientMetric& metric = family.metric.emplace_back();
  metric.label = std::move(labels);
  metric.histogram.sample_sum = sum_in_us_.load(relaxed) / 1e6;
  for (std::size_t index = 0; index < buckets_.size(); ++index) {
    metric.histogram.sample_count += buckets_[index].load(relaxed);
    const double bound = index < bounds_in_ms.size()
                             ? static_cast<double>(bounds_in_ms[index]) / 1e3
                             : std::numeric_limits<double>::infinity();
    metric.histogram.bucket.push_back({metric.histogram.sample_count, bound});
  }
}

void Counts::Publishes::count(PublishStatus status, std::chrono::nanoseconds elapsed) noexcept {
  outcomes[static_cast<std::size_t>(status)].fetch_add(1, relaxed);
  duration.observe(std::chrono::round<microseconds>(elapsed));
}

Counts::Counts() : serial_(++serials) {}

void Counts::count(const Message& message, const DeliveryResult& result) {
  Deliveries& deliveries = deliveries_of(message.options().name, handler_label(message));
  deliveries.outcomes[static_cast<std::size_t>(ending_of(result))].fetch_add(1, relaxed);
  deliveries.duration.observe(std::chrono::round<microseconds>(result.elapsed));
  if (const auto waited = time_in_queue(message)) deliveries.queue_time.observe(*waited);
}

Counts::Deliveries& Counts::deliveries_of(const std::string& consumer, std::string_view handler) {
  struct Met {
    std::uint64_t owner;
    std::string consumer;
    std::string handler;
    Deliveries* deliveries;
  };
  // A worker serves one consumer, so this is no longer than its list of handlers.
  thread_local std::vector<Met> met;
  for (const Met& one : met) {
    if (one.handler == handler && one.owner == serial_ && one.consumer == consumer) {
      return *one.deliveries;
    }
  }
  const std::lock_guard lock(mutex_);
  Deliveries& deliveries = deliveries_[{exportable(consumer), exportable(handler)}];
  met.push_back({serial_, consumer, std::string(handler), &deliveries});
  return deliveries;
}

Families Counts::collect() const {
  const auto family = [](const char* name, MetricType type, const char* help) {
    return MetricFamily{name, help, type, {}};
  };
  auto attempts = family("ferry_deliveries_total", MetricType::Counter, "Attempts, by outcome.");
  auto attempt_time = family("ferry_delivery_duration_seconds", MetricType::Histogram,
                             "How long an attempt took, with its hooks and publishes.");
  auto queue_time = family("ferry_queue_time_seconds", MetricType::Histogram,
                           "From a message's timestamp until it was received for a first attempt.");
  auto publishes = family("ferry_publishes_total", MetricType::Counter, "Publishes, by outcome.");
  auto publish_time = family("ferry_publish_duration_seconds", MetricType::Histogram,
                             "From a publish until its outcome was known.");

  publishes_.for_each([&](const auto& entry) {
    const Labels labels{{"queue", entry.first}};
    add_outcomes(publishes, labels, status_names, entry.second.outcomes);
    entry.second.duration.add_to(publish_time, labels);
  });
  const std::lock_guard lock(mutex_);
  for (const auto& [names, deliveries] : deliveries_) {
    const Labels labels{{"consumer", names.first}, {"handler", names.second}};
    add_outcomes(attempts, labels, ending_names, deliveries.outcomes);
    deliveries.duration.add_to(attempt_time, labels);
    deliveries.queue_time.add_to(queue_time, labels);
  }
  return {attempts, attempt_time, queue_time, publishes, publish_time};
}

}  // namespace ferry::telemetry
