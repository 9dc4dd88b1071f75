#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <ferry/consumer_definition.hpp>
#include <ferry/driver.hpp>
#include <ferry/options.hpp>

#include "core/wire.hpp"
#include "policy/routes.hpp"

namespace ferry::policy {

/// A handler with its defaults filled in.
struct Handler {
  std::string name;
  decltype(HandlerDefinition::run) run;
  decltype(HandlerDefinition::start) start;
  std::optional<BatchDefinition> batch;
  Retry retry;
  std::optional<Duration> timeout;
  std::optional<Versions> versions;
  bool replies;
};

/// A consumer's definition with every default filled in, checked against what its broker can do.
struct Plan {
  /// Throws `ConfigError`, naming the queue.
  static Plan make(const ConsumerDefinition& definition, const Options& app,
                   const Capabilities& broker);

  [[nodiscard]] const Handler* handler_for(const std::string& type) const {
    const auto found = routes.find(type);
    return found ? &handlers[*found] : nullptr;
  }
  [[nodiscard]] bool derives() const {
    return options.id_from || options.key_from || options.type_from;
  }
  /// Whether each message must be opened, or have fields derived, before it can be routed.
  [[nodiscard]] bool reads() const { return sealed || derives(); }

  QueueSpec spec;
  ConsumerOptions options;
  std::size_t concurrency;
  Ordering ordering;  ///< What the engine keeps, which may be more than `spec` asks of the broker.
  Routes routes;
  std::vector<Handler> handlers;
  Retry retry;  ///< For a failure that comes before any handler.
  decltype(ConsumerDefinition::on_error) on_error;
  Capabilities can;
  core::WireNames names;
  Duration requeue_delay;
  bool sealed;
  bool batches;  ///< Some handler takes batches.
};

/// What a consumer with these options would need of its queue. Throws as `Plan::make` does.
QueueSpec spec_for(const std::string& queue, const ConsumerOptions& options, const Options& app,
                   const Capabilities& broker);

/// Throws `ConfigError` if an app's or a connection's options make no sense.
void check(const Options& options);

}  // namespace ferry::policy
