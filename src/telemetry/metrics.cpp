#include <algorithm>
#include <iterator>
#include <mutex>
#include <utility>

#include <prometheus/collectable.h>
#include <prometheus/text_serializer.h>

#include <ferry/app.hpp>
#include <ferry/metrics.hpp>

#include "telemetry/counts.hpp"

namespace ferry {

using telemetry::Families;

struct Metrics::State {
  Families collect(std::span<const ConsumerStatus> consumers) {
    Families all;
    const auto append = [&](Families more) {
      std::erase_if(more, [](const auto& family) { return family.metric.empty(); });
      std::ranges::move(more, std::back_inserter(all));
    };
    append(counts.collect());
    append(telemetry::consumer_metrics(consumers));

    std::unique_lock lock(mutex);
    const auto others = registries;
    lock.unlock();
    for (const auto& registry : others) {
      try {
        append(registry->Collect());
      } catch (...) {
        ++collector_failures;
      }
    }
    if (others.empty()) return all;
    all.push_back({"ferry_collector_failures_total",
                   "Times that a collector of the application threw, and was left out.",
                   prometheus::MetricType::Counter,
                   {}});
    telemetry::add_value(all.back(), {}, static_cast<double>(collector_failures));
    return all;
  }

  telemetry::Counts counts;
  std::mutex mutex;
  std::vector<std::shared_ptr<const prometheus::Collectable>> registries;
  std::atomic<std::uint64_t> collector_failures = 0;
};

Metrics::Metrics() : state_(std::make_shared<State>()) {}

Hooks Metrics::hooks(Hooks others) const {
  others.on_delivery.emplace_back(
      [state = state_](const Message& message, const DeliveryResult& result) {
        state->counts.count(message, result);
      });
  // The outermost, so that it counts a publish which another hook refuses.
  others.around_publish.emplace(
      others.around_publish.begin(), [state = state_](Outgoing& outgoing) -> Hooks::AfterPublish {
        try {
          return [state, &publishes = state->counts.publishes_to(outgoing),
                  began = std::chrono::steady_clock::now()](const PublishResult& result) {
            publishes.count(result.status, std::chrono::steady_clock::now() - began);
          };
        } catch (...) {
          return nullptr;  // To throw would refuse the publish.
        }
      });
  return others;
}

void Metrics::add(std::shared_ptr<const prometheus::Collectable> registry) const {
  if (!registry) throw ConfigError("Metrics::add was given a null pointer: give it a registry");
  const std::lock_guard lock(state_->mutex);
  if (std::ranges::count(state_->registries, registry) == 0) {
    state_->registries.push_back(std::move(registry));
  }
}

std::string Metrics::text() const {
  return prometheus::TextSerializer().Serialize(state_->collect({}));
}

std::string Metrics::text(const App& app) const {
  return prometheus::TextSerializer().Serialize(state_->collect(app.status()));
}

/// A scrape that is under way keeps this alive, but not the app.
class MetricsCollector::Source : public prometheus::Collectable {
 public:
  Source(const App& app, const Metrics& metrics) : app_(&app), state_(metrics.state_) {}

  Families Collect() const override { return state_->collect(consumers()); }

  void forget_app() {
    const std::lock_guard lock(mutex_);
    app_ = nullptr;
  }

 private:
  std::vector<ConsumerStatus> consumers() const {
    const std::lock_guard lock(mutex_);
    return app_ != nullptr ? app_->status() : std::vector<ConsumerStatus>();
  }

  mutable std::mutex mutex_;
  const App* app_;
  std::shared_ptr<Metrics::State> state_;
};

MetricsCollector::MetricsCollector(const App& app, const Metrics& metrics)
    : source_(std::make_shared<Source>(app, metrics)) {}

MetricsCollector::~MetricsCollector() {
  source_->forget_app();
}

std::weak_ptr<prometheus::Collectable> MetricsCollector::collectable() const {
  return source_;
}

}  // namespace ferry
