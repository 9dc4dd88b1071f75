#pragma once

#include <memory>
#include <string>

#include <ferry/hooks.hpp>

// Prometheus metrics. Link `ferry::metrics`.

namespace prometheus {
class Collectable;
}

namespace ferry {

class App;

/// Counts the deliveries and publishes of every app and connection that has its hooks. Thread-safe.
/// Copies and hooks share the counts, so they may be destroyed in any order.
class Metrics {
 public:
  Metrics();

  /// `others` and the hooks that count, for `Options::hooks`.
  [[nodiscard]] Hooks hooks(Hooks others = {}) const;

  /// Serves the application's own metrics, such as a `prometheus::Registry`, after Ferry's. One
  /// that throws is left out of that scrape.
  void add(std::shared_ptr<const prometheus::Collectable> registry) const;

  /// The counts, in Prometheus's text format.
  [[nodiscard]] std::string text() const;
  /// The same, with the state of the app's consumers.
  [[nodiscard]] std::string text(const App& app) const;

 private:
  friend class MetricsCollector;
  struct State;
  std::shared_ptr<State> state_;
};

/// Offers what `Metrics::text` has to the application's own `prometheus::Exposer` or `Gateway`,
/// which may outlive it. Declare it after the app.
class MetricsCollector {
 public:
  MetricsCollector(const App& app, const Metrics& metrics);
  ~MetricsCollector();
  MetricsCollector(const MetricsCollector&) = delete;
  MetricsCollector& operator=(const MetricsCollector&) = delete;

  /// For `RegisterCollectable`.
  [[nodiscard]] std::weak_ptr<prometheus::Collectable> collectable() const;

 private:
  class Source;
  std::shared_ptr<Source> source_;
};

}  // namespace ferry
