#include "telemetry/counts.hpp"

#include <algorithm>
#include <limits>

#include <ferry/consumer_definition.hpp>

namespace ferry::telemetry {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;

std::atomic<std::uint64_t> serials = 0;

void add_outcomes(MetricFamily& family, const Labels& labels,
                  std::span<const std::string_view> names, std::span<const Tally> counts) {
  for (std::size_t index = 0; index < names.size(); ++index) {
    Labels all = labels;
    all.push_back({"outcome", std::string(names[index])});
    add_value(family, std::move(all), counts[index].value());
  }
}

void add_each(std::span<Tally> sums, std::span<const Tally> more) noexcept {
  for (std::size_t index = 0; index < sums.size(); ++index) sums[index].add(more[index].value());
}

/// A timestamp is the producer's to choose. One from the future counts as no wait, and one from
/// before 1970 as none at all.
std::optional<Duration> time_in_queue(const Message& message) {
  const auto published = message.timestamp();
  if (!published || *published <= Timestamp() || message.attempt() > 1) return std::nullopt;
  return std::max(message.received_at() - *published, Duration::zero());
}

}  // namespace

void Histogram::observe(std::chrono::duration<double> value) noexcept {
  std::size_t index = 0;
  while (index < bounds.size() && value.count() > bounds[index]) ++index;
  buckets_[index].add(1);
  seconds_.add(value.count());
}

void Histogram::add(const Histogram& other) noexcept {
  add_each(buckets_, other.buckets_);
  seconds_.add(other.seconds_.value());
}

void Histogram::add_to(MetricFamily& family, Labels labels) const {
  prometheus::ClientMetric& metric = family.metric.emplace_back();
  metric.label = std::move(labels);
  metric.histogram.sample_sum = seconds_.value();
  for (std::size_t index = 0; index < buckets_.size(); ++index) {
    metric.histogram.sample_count += static_cast<std::uint64_t>(buckets_[index].value());
    const double bound =
        index < bounds.size() ? bounds[index] : std::numeric_limits<double>::infinity();
    metric.histogram.bucket.push_back({metric.histogram.sample_count, bound});
  }
}

void Counts::Publishes::count(PublishStatus status, std::chrono::nanoseconds elapsed) {
  const std::lock_guard lock(counting);
  outcomes[static_cast<std::size_t>(status)].add(1);
  duration.observe(elapsed);
}

void Counts::Deliveries::add(const Deliveries& other) noexcept {
  add_each(outcomes, other.outcomes);
  duration.add(other.duration);
  queue_time.add(other.queue_time);
}

Counts::Counts() : serial_(++serials) {}

void Counts::count(const Message& message, const DeliveryResult& result) {
  Deliveries& deliveries = deliveries_of(message.options().name, handler_label(message));
  deliveries.outcomes[static_cast<std::size_t>(ending_of(result))].add(1);
  deliveries.duration.observe(result.elapsed);
  if (const auto waited = time_in_queue(message)) deliveries.queue_time.observe(*waited);
}

Counts::Deliveries& Counts::deliveries_of(const std::string& consumer, std::string_view handler) {
  struct Met {
    std::uint64_t owner;
    std::string consumer;
    std::string handler;
    std::shared_ptr<Deliveries> deliveries;
  };
  // A worker serves one consumer, so this is no longer than its list of handlers.
  thread_local std::vector<Met> met;
  for (const Met& one : met) {
    if (one.handler == handler && one.owner == serial_ && one.consumer == consumer) {
      return *one.deliveries;
    }
  }
  met.push_back({serial_, consumer, std::string(handler), take_part(consumer, handler)});
  return *met.back().deliveries;
}

std::shared_ptr<Counts::Deliveries> Counts::take_part(const std::string& consumer,
                                                      std::string_view handler) {
  const std::lock_guard lock(mutex_);
  auto& parts = parts_[{exportable(consumer), exportable(handler)}];
  const auto vacant = std::ranges::find_if(parts, [](const auto& part) { return !part->taken; });
  const auto part =
      vacant != parts.end() ? *vacant : parts.emplace_back(std::make_shared<Deliveries>());
  part->taken = true;
  return {part.get(), [part](Deliveries*) { part->taken = false; }};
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
  for (const auto& [names, parts] : parts_) {
    Deliveries deliveries;
    for (const auto& part : parts) deliveries.add(*part);
    const Labels labels{{"consumer", names.first}, {"handler", names.second}};
    add_outcomes(attempts, labels, ending_names, deliveries.outcomes);
    deliveries.duration.add_to(attempt_time, labels);
    deliveries.queue_time.add_to(queue_time, labels);
  }
  return {attempts, attempt_time, queue_time, publishes, publish_time};
}

}  // namespace ferry::telemetry
