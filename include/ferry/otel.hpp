#pragma once

#include <string>

#include <opentelemetry/metrics/meter_provider.h>
#include <opentelemetry/nostd/shared_ptr.h>
#include <opentelemetry/trace/tracer_provider.h>

#include <ferry/hooks.hpp>

// OpenTelemetry spans and metrics. Link `ferry::otel`, and an SDK of your own.

namespace ferry::otel {

struct Options {
  /// The `messaging.system` of publishes, such as "kafka". A delivery's is its driver's.
  std::string system = "ferry";
  /// By default the global ones, as they are when `hooks` is called.
  opentelemetry::nostd::shared_ptr<opentelemetry::trace::TracerProvider> tracer_provider{};
  opentelemetry::nostd::shared_ptr<opentelemetry::metrics::MeterProvider> meter_provider{};
};

/// `others` inside the hooks that trace and measure, for `ferry::Options::hooks`. A delivery's span
/// is the active one wherever its message is `Message::current()`.
///
/// The first call wraps OpenTelemetry's global context storage, so make it before other threads
/// use OpenTelemetry.
[[nodiscard]] Hooks hooks(Options options = {}, Hooks others = {});

}  // namespace ferry::otel
