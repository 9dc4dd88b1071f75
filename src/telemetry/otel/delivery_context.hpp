#pragma once

#include <opentelemetry/context/context.h>

#include <ferry/message.hpp>

namespace ferry::otel {

/// Has OpenTelemetry ask `Message::current()` for the active context. Later calls do nothing.
///
/// Attaching a scope would not do. A hook cannot tell whether its handler will suspend, and a scope
/// left on a thread would become the parent of whatever that thread ran next.
void follow_deliveries();

/// While this lives, `context` is the active one on any thread that works on `message`. It may be
/// destroyed on any thread.
class DeliveryContext {
 public:
  DeliveryContext(const Message& message, opentelemetry::context::Context context);
  ~DeliveryContext();
  DeliveryContext(const DeliveryContext&) = delete;
  DeliveryContext& operator=(const DeliveryContext&) = delete;

 private:
  const Message& message_;
};

}  // namespace ferry::otel
