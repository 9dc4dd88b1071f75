#include <chrono>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include <opentelemetry/context/runtime_context.h>
#include <opentelemetry/metrics/provider.h>
#include <opentelemetry/trace/context.h>
#include <opentelemetry/trace/propagation/http_trace_context.h>
#include <opentelemetry/trace/provider.h>

#include <ferry/consumer_definition.hpp>
#include <ferry/otel.hpp>

#include "telemetry/labels.hpp"
#include "telemetry/otel/delivery_context.hpp"

namespace ferry::otel {
namespace {

namespace metrics = opentelemetry::metrics;
namespace nostd = opentelemetry::nostd;
namespace trace = opentelemetry::trace;
using opentelemetry::context::Context;
using opentelemetry::context::RuntimeContext;
using telemetry::exportable;

using Span = nostd::shared_ptr<trace::Span>;
/// Those that a span shares with its metrics. None of them comes from a message's content.
using Attributes = std::vector<std::pair<const char*, std::string>>;

constexpr std::size_t max_error_bytes = 1024;

nostd::string_view view(std::string_view text) {
  return {text.data(), text.size()};
}

bool has_span(const Context& context) {
  return trace::GetSpan(context)->GetContext().IsValid();
}

/// Reads and writes W3C trace headers.
class Carrier : public opentelemetry::context::propagation::TextMapCarrier {
 public:
  static Context extract(const Headers& headers) {
    Context none;
    return trace::propagation::HttpTraceContext().Extract(Carrier(headers), none);
  }

  /// Leaves the headers alone if there is no SDK, or else replaces both of them.
  static void inject(const Context& context, Headers& headers) {
    if (!has_span(context)) return;
    Carrier carrier(headers);
    trace::propagation::HttpTraceContext().Inject(carrier, context);
    for (const Headers::Entry& header : headers) {
      if (core::equal_ignoring_case(header.name, "traceparent") ||
          core::equal_ignoring_case(header.name, "tracestate")) {
        continue;
      }
      carrier.written_.add(header.name, header.value, header.native);
    }
    headers = std::move(carrier.written_);
  }

  nostd::string_view Get(nostd::string_view name) const noexcept override {
    return view(given_.get({name.data(), name.size()}).value_or(""));
  }
  void Set(nostd::string_view name, nostd::string_view value) noexcept override {
    written_.add(std::string(name), std::string(value));
  }

 private:
  explicit Carrier(const Headers& given) : given_(given) {}

  const Headers& given_;
  Headers written_;
};

/// A trace that the publisher put in the message wins. One that Ferry copied from the delivery
/// yields to the active span, which descends from it. A reply is sent when none is active.
Context parent_of(const Outgoing& outgoing) {
  const Headers& headers = outgoing.message.headers;
  const Message* delivery = Message::current();
  const bool copied =
      delivery != nullptr && headers.get("traceparent") == delivery->headers().get("traceparent");
  Context active = RuntimeContext::GetCurrent();
  if (copied && has_span(active)) return active;
  const Context given = Carrier::extract(headers);
  return has_span(given) ? given : active;
}

void set_text(trace::Span& span, const char* name, std::string_view text) {
  if (!text.empty()) span.SetAttribute(name, view(exportable(text)));
}

void describe(trace::Span& span, const Envelope& message) {
  set_text(span, "messaging.message.id", message.id);
  set_text(span, "messaging.message.conversation_id", message.correlation_id);
  set_text(span, "ferry.message.type", message.type);
  span.SetAttribute("messaging.message.body.size", static_cast<std::int64_t>(message.body.size()));
}

void describe(trace::Span& span, std::string_view system, std::optional<Position> position) {
  if (!position) return;
  set_text(span, "messaging.destination.partition.id", std::to_string(position->partition));
  if (system == "kafka") span.SetAttribute("messaging.kafka.offset", position->offset);
}

/// A span, and what its metrics will need.
struct Operation {
  /// An empty `error_type` means success.
  void end(std::string_view outcome, std::string_view error_type, std::string_view error) {
    const auto add = [&](const char* name, std::string_view value) {
      attributes.emplace_back(name, value);
      span->SetAttribute(name, view(value));
    };
    add("ferry.outcome", outcome);
    if (!error_type.empty()) {
      add("error.type", error_type);
      span->SetStatus(trace::StatusCode::kError, exportable(error, max_error_bytes));
    }
    span->End();
  }

  [[nodiscard]] Context context() const { return Context(trace::kSpanKey, span); }

  Attributes attributes;
  Span span;
};

double seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

/// A wrapping hook that threw would fail its attempt or refuse its publish.
void guarded(const auto& observe) noexcept {
  try {
    observe();
  } catch (...) {  // NOLINT(bugprone-empty-catch): only a span is lost.
  }
}

class Instruments : public std::enable_shared_from_this<Instruments> {
 public:
  explicit Instruments(Options options)
      : options_(std::move(options)),
        tracer_(options_.tracer_provider->GetTracer("ferry")),
        meter_(options_.meter_provider->GetMeter("ferry")),
        consumed_(meter_->CreateUInt64Counter("messaging.client.consumed.messages",
                                              "Attempts at messages.", "{message}")),
        sent_(meter_->CreateUInt64Counter("messaging.client.sent.messages", "Publishes.",
                                          "{message}")),
        process_time_(meter_->CreateDoubleHistogram("messaging.process.duration",
                                                    "How long an attempt took.", "s")),
        send_time_(meter_->CreateDoubleHistogram("messaging.client.operation.duration",
                                                 "From a publish until its outcome.", "s")) {}

  Hooks::AfterDelivery begin(const Message& message) {
    const std::string_view system = message.driver() == "sqs" ? "aws_sqs" : message.driver();
    Attributes own{{"ferry.handler", exportable(telemetry::handler_label(message))}};
    if (const std::string& group = message.options().group; !group.empty()) {
      own.emplace_back("messaging.consumer.group.name", exportable(group));
    }
    Operation operation = start(trace::SpanKind::kConsumer, system, exportable(message.queue()),
                                Carrier::extract(message.headers()), std::move(own));
    if (operation.span->IsRecording()) {
      describe(*operation.span, message.envelope());
      describe(*operation.span, system, message.position());
      operation.span->SetAttribute("ferry.attempt", std::int64_t{message.attempt()});
    }
    auto active = std::make_shared<DeliveryContext>(message, operation.context());
    return [self = shared_from_this(), operation = std::move(operation),
            active = std::move(active)](const DeliveryResult& result) mutable {
      active.reset();
      guarded([&] { self->finish(operation, result); });
    };
  }

  Hooks::AfterPublish begin(Outgoing& outgoing) {
    const std::string& destination = destinations_.entry_for(outgoing).first;
    Operation operation =
        start(trace::SpanKind::kProducer, options_.system, destination, parent_of(outgoing), {});
    if (operation.span->IsRecording()) {
      describe(*operation.span, outgoing.message);
      set_text(*operation.span, "messaging.destination.name", outgoing.queue);  // Not folded.
    }
    Carrier::inject(operation.context(), outgoing.message.headers);
    return [self = shared_from_this(), operation = std::move(operation),
            began = std::chrono::steady_clock::now()](const PublishResult& result) mutable {
      guarded([&] { self->finish(operation, result, std::chrono::steady_clock::now() - began); });
    };
  }

 private:
  Operation start(trace::SpanKind kind, std::string_view system, const std::string& destination,
                  const Context& parent, Attributes attributes) {
    const std::string name = kind == trace::SpanKind::kProducer ? "send" : "process";
    attributes.insert(attributes.end(), {{"messaging.system", std::string(system)},
                                         {"messaging.operation.name", name},
                                         {"messaging.operation.type", name},
                                         {"messaging.destination.name", destination}});
    trace::StartSpanOptions how;
    how.kind = kind;
    how.parent = parent;
    Span span = tracer_->StartSpan(name + ' ' + destination, attributes, how);
    return {std::move(attributes), std::move(span)};
  }

  void finish(Operation& operation, const DeliveryResult& result) {
    const telemetry::Ending ending = telemetry::ending_of(result);
    const std::string_view retry = ending == telemetry::Ending::retry ? "retry" : "";
    operation.end(telemetry::ending_names[static_cast<std::size_t>(ending)],
                  result.reason ? to_string(*result.reason) : retry, result.error);
    consumed_->Add(1, operation.attributes, operation.context());
    process_time_->Record(seconds(result.elapsed), operation.attributes, operation.context());
  }

  void finish(Operation& operation, const PublishResult& result, std::chrono::nanoseconds elapsed) {
    const std::string_view status =
        telemetry::status_names[static_cast<std::size_t>(result.status)];
    describe(*operation.span, options_.system, result.position);
    operation.end(status, result.status == PublishStatus::confirmed ? "" : status, result.error);
    sent_->Add(1, operation.attributes, operation.context());
    send_time_->Record(seconds(elapsed), operation.attributes, operation.context());
  }

  const Options options_;  ///< Keeps the providers for as long as the hooks.
  nostd::shared_ptr<trace::Tracer> tracer_;
  nostd::shared_ptr<metrics::Meter> meter_;
  nostd::unique_ptr<metrics::Counter<std::uint64_t>> consumed_;
  nostd::unique_ptr<metrics::Counter<std::uint64_t>> sent_;
  nostd::unique_ptr<metrics::Histogram<double>> process_time_;
  nostd::unique_ptr<metrics::Histogram<double>> send_time_;
  telemetry::Destinations<std::monostate> destinations_;
};

}  // namespace

Hooks hooks(Options options, Hooks others) {
  follow_deliveries();
  if (!options.tracer_provider) options.tracer_provider = trace::Provider::GetTracerProvider();
  if (!options.meter_provider) options.meter_provider = metrics::Provider::GetMeterProvider();

  const auto begin = [instruments = std::make_shared<Instruments>(std::move(options))](auto& work) {
    decltype(instruments->begin(work)) after;
    guarded([&] { after = instruments->begin(work); });
    return after;
  };
  // The outermost, so that other hooks run in the span, and it ends with the final result.
  others.around_delivery.emplace(others.around_delivery.begin(), begin);
  others.around_publish.emplace(others.around_publish.begin(), begin);
  return others;
}

}  // namespace ferry::otel
