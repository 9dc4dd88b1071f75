#pragma once

#include <span>
#include <utility>
#include <vector>

#include <prometheus/metric_family.h>

#include <ferry/consumer.hpp>

namespace ferry::telemetry {

using Families = std::vector<prometheus::MetricFamily>;
using Labels = std::vector<prometheus::ClientMetric::Label>;

/// Adds a series to a family of counters or gauges.
inline void add_value(prometheus::MetricFamily& family, Labels labels, double value) {
  prometheus::ClientMetric& metric = family.metric.emplace_back();
  metric.label = std::move(labels);
  (family.type == prometheus::MetricType::Counter ? metric.counter.value : metric.gauge.value) =
      value;
}

/// The state of an app's consumers.
Families consumer_metrics(std::span<const ConsumerStatus> consumers);

}  // namespace ferry::telemetry
