#include <cstdlib>
#include <map>
#include <new>
#include <thread>

#include <boost/asio/steady_timer.hpp>
#include <gmock/gmock.h>
#include <opentelemetry/exporters/memory/in_memory_metric_exporter_factory.h>
#include <opentelemetry/exporters/memory/in_memory_span_exporter.h>
#include <opentelemetry/sdk/metrics/export/periodic_exporting_metric_reader.h>
#include <opentelemetry/sdk/metrics/meter_provider.h>
#include <opentelemetry/sdk/trace/simple_processor.h>
#include <opentelemetry/sdk/trace/tracer_provider.h>

#include <ferry/asio.hpp>
#include <ferry/metrics.hpp>
#include <ferry/otel.hpp>

#include "engine/fixture.hpp"

namespace {
thread_local bool next_allocation_fails = false;
}  // namespace

void* operator new(std::size_t size) {
  void* memory = std::exchange(next_allocation_fails, false) ? nullptr : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

namespace ferry {
namespace {

namespace api = opentelemetry::trace;
namespace asio = boost::asio;
namespace in_memory = opentelemetry::exporter::memory;
namespace nostd = opentelemetry::nostd;
namespace sdk = opentelemetry::sdk;
using namespace std::chrono_literals;
using sdk::trace::SpanData;
using ::testing::IsSupersetOf;
using ::testing::UnorderedElementsAre;

using Texts = std::map<std::string, std::string>;

constexpr const char* foreign_trace = "0af7651916cd43dd8448eb211c80319c";
constexpr const char* foreign_parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

template <class Id>
std::string hex(const Id& id) {
  std::array<char, 2 * Id::kSize> digits{};
  id.ToLowerBase16(digits);
  return {digits.begin(), digits.end()};
}

Texts texts_of(const auto& attributes) {
  Texts texts;
  for (const auto& [name, value] : attributes) {
    const auto* number = nostd::get_if<std::int64_t>(&value);
    texts[name] = number ? std::to_string(*number) : nostd::get<std::string>(value);
  }
  return texts;
}

/// An app whose hooks report to the real SDK.
class OtelTest : public EngineTest {
 protected:
  OtelTest() {
    auto owned = std::make_unique<in_memory::InMemorySpanExporter>(1000);
    exporter = owned.get();
    tracing = std::make_shared<sdk::trace::TracerProvider>(
        std::make_unique<sdk::trace::SimpleSpanProcessor>(std::move(owned)));
    measuring->AddMetricReader(std::make_shared<sdk::metrics::PeriodicExportingMetricReader>(
        in_memory::InMemoryMetricExporterFactory::Create(measured),
        sdk::metrics::PeriodicExportingMetricReaderOptions()));
    options.hooks = otel::hooks(
        {.system = "memory",
         .tracer_provider = std::shared_ptr<api::TracerProvider>(tracing),
         .meter_provider = std::shared_ptr<opentelemetry::metrics::MeterProvider>(measuring)});
  }

  nostd::shared_ptr<api::Span> start_span(const std::string& name) const {
    return tracing->GetTracer("test")->StartSpan(name);
  }

  void publish(const std::string& queue, Envelope message) {
    app().connection().publish({.queue = queue, .message = std::move(message)});
  }

  /// All that have ended, once the app is idle.
  const std::vector<std::unique_ptr<SpanData>>& spans() {
    harness.idle();
    for (auto& span : exporter->GetData()->GetSpans()) spans_.push_back(std::move(span));
    return spans_;
  }

  /// Each span as its line of descent, such as "send q(a) > process q(a#1)".
  Lines lineages() {
    Lines lines;
    for (const auto& span : spans()) lines.push_back(lineage(*span));
    return lines;
  }

  in_memory::InMemorySpanExporter* exporter = nullptr;
  std::shared_ptr<sdk::trace::TracerProvider> tracing;
  std::shared_ptr<sdk::metrics::MeterProvider> measuring =
      std::make_shared<sdk::metrics::MeterProvider>();
  std::shared_ptr<in_memory::SimpleAggregateInMemoryMetricData> measured =
      std::make_shared<in_memory::SimpleAggregateInMemoryMetricData>();

 private:
  std::string lineage(const SpanData& span) const {
    Texts texts = texts_of(span.GetAttributes());
    std::string name(span.GetName());
    if (texts.contains("messaging.message.id")) {
      const std::string attempt = texts["ferry.attempt"];
      name += '(' + texts["messaging.message.id"] + (attempt.empty() ? "" : '#' + attempt) + ')';
    }
    if (!span.GetParentSpanId().IsValid()) return name;
    for (const auto& parent : spans_) {
      if (parent->GetSpanId() == span.GetParentSpanId() &&
          parent->GetTraceId() == span.GetTraceId()) {
        return lineage(*parent) + " > " + name;
      }
    }
    return hex(span.GetTraceId()) + " > " + name;
  }

  std::vector<std::unique_ptr<SpanData>> spans_;
};

TEST_F(OtelTest, OneTraceSpansAPublishARetryAndTheHandlersOwnPublish) {
  start({}, [this](const Message& message) {
    if (message.attempt() == 1) throw std::runtime_error("down");
    publish("out", {.id = "b"});
    const api::Scope charging(start_span("charge"));
    publish("out", {.id = "c"});
    return Outcome::ack();
  });
  {
    const api::Scope checkout(start_span("checkout"));
    publish("q", {.id = "a"});
  }
  const std::string second = "checkout > send q(a) > process q(a#2)";
  EXPECT_THAT(lineages(), UnorderedElementsAre("checkout", "checkout > send q(a)",
                                               "checkout > send q(a) > process q(a#1)", second,
                                               second + " > send out(b)", second + " > charge",
                                               second + " > charge > send out(c)"));
  EXPECT_EQ(settlements(), (Lines{"retry a", "ack a"}));
}

TEST_F(OtelTest, SpansAndMetricsFollowTheMessagingConventions) {
  options.hooks.redact_error = [](const Message&, const std::string&) { return "redacted"; };
  publish("q", {.id = "a", .type = "order.placed", .body = "123", .correlation_id = "c"});
  start(
      {.handlers = {{.types = {"order.*"}, .run = [](auto&) { return Outcome::reject("pin"); }}}});
  ASSERT_EQ(spans().size(), 2);
  ASSERT_TRUE(measuring->ForceFlush());

  const auto expect = [&](const SpanData& span, Texts shared, Texts own, const char* counter,
                          const char* histogram) {
    shared.insert({{"messaging.system", "memory"}, {"messaging.destination.name", "q"}});
    own.insert(shared.begin(), shared.end());
    own.insert({{"messaging.message.id", "a"},
                {"messaging.message.conversation_id", "c"},
                {"messaging.message.body.size", "3"},
                {"ferry.message.type", "order.placed"}});
    EXPECT_EQ(texts_of(span.GetAttributes()), own);

    const auto& counts = measured->Get("ferry", counter);
    const auto& times = measured->Get("ferry", histogram);
    ASSERT_EQ(counts.size(), 1);
    ASSERT_EQ(times.size(), 1);
    EXPECT_EQ(texts_of(counts.begin()->first), shared);
    EXPECT_EQ(texts_of(times.begin()->first), shared);
    const auto& sum = nostd::get<sdk::metrics::SumPointData>(counts.begin()->second);
    EXPECT_EQ(nostd::get<std::int64_t>(sum.value_), 1);
    EXPECT_EQ(nostd::get<sdk::metrics::HistogramPointData>(times.begin()->second).count_, 1);
  };
  const SpanData& sent = *spans()[0];
  EXPECT_EQ(sent.GetSpanKind(), api::SpanKind::kProducer);
  EXPECT_EQ(sent.GetStatus(), api::StatusCode::kUnset);
  expect(sent,
         {{"messaging.operation.name", "send"},
          {"messaging.operation.type", "send"},
          {"ferry.outcome", "confirmed"}},
         {}, "messaging.client.sent.messages", "messaging.client.operation.duration");

  const SpanData& processed = *spans()[1];
  EXPECT_EQ(processed.GetSpanKind(), api::SpanKind::kConsumer);
  EXPECT_EQ(processed.GetStatus(), api::StatusCode::kError);
  EXPECT_EQ(processed.GetDescription(), "redacted");
  expect(processed,
         {{"messaging.operation.name", "process"},
          {"messaging.operation.type", "process"},
          {"ferry.handler", "order.*"},
          {"ferry.outcome", "dead_letter"},
          {"error.type", "non-retryable"}},
         {{"ferry.attempt", "1"}}, "messaging.client.consumed.messages",
         "messaging.process.duration");
}

TEST_F(OtelTest, InterleavedCoroutinesKeepTheirOwnSpansAndLeaveNoneOnTheirThreads) {
  constexpr int count = 20;
  asio::thread_pool pool(2);
  std::atomic<int> started = 0;
  const auto handle = [&](const Message& message) -> asio::awaitable<void> {
    asio::steady_timer timer(co_await asio::this_coro::executor);
    for (++started; !go_on;) {
      timer.expires_after(1ms);
      co_await timer.async_wait(asio::use_awaitable);
    }
    start_span("work " + message.id())->End();
    app().connection().publish_async({.queue = "out", .message = {.id = message.id()}});
  };
  app().consume<"q">({.concurrency = count}, on<"t">(handle).run_on(pool.get_executor()));
  app().start();

  Lines expected{"unrelated"};
  for (int n = 0; n < count; ++n) {
    const std::string id = harness.send("q", {.id = std::to_string(n), .type = "t"});
    std::string process = "process q(" + id + "#1)";
    expected.push_back(process);
    expected.push_back((process + " > work ").append(id));
    expected.push_back(process.append(" > send out(").append(id).append(")"));
  }
  EXPECT_TRUE(rig::eventually([&] { return started == count; }));
  asio::post(pool, [this] {
    start_span("unrelated")->End();
    go_on = true;
  });
  EXPECT_THAT(lineages(), ::testing::UnorderedElementsAreArray(expected));
  app().drain().wait();
}

TEST_F(OtelTest, EachMessageOfABatchHasItsOwnSpan) {
  const auto run = [this](std::span<const Message* const> batch) {
    for (const Message* message : batch) {
      const InDelivery delivery(*message);
      publish("out", {.id = message->id()});
    }
    return std::vector<Outcome>(batch.size(), Outcome::ack());
  };
  send({"a", "b"});
  start({.handlers = {{.batch = BatchDefinition{.batching = {.size = 2}, .run = run}}}});
  EXPECT_THAT(lineages(), UnorderedElementsAre("process q(a#1)", "process q(a#1) > send out(a)",
                                               "process q(b#1)", "process q(b#1) > send out(b)"));
}

TEST_F(OtelTest, ADeliveryCarriedToAnotherThreadHidesThatThreadsSpanMeanwhile) {
  start({}, [this](const Message& message) {
    const std::jthread helper([&] {
      const api::Scope own(start_span("thread"));
      {
        const InDelivery delivery(message);
        start_span("inside")->End();
        const auto fresh = opentelemetry::context::RuntimeContext::Attach({});
        start_span("fresh")->End();
      }
      start_span("after")->End();
    });
    return Outcome::ack();
  });
  send({"a"});
  EXPECT_THAT(lineages(), UnorderedElementsAre("process q(a#1)", "process q(a#1) > inside", "fresh",
                                               "thread", "thread > after"));
}

TEST_F(OtelTest, ContinuesAForeignTraceAndStartsAFreshOneAfterABadHeader) {
  start({}, [this](const Message& message) {
    publish("out", {.id = message.id(), .headers = {{"tenant", "t"}}});
    return Outcome::ack();
  });
  harness.send("q",
               {.id = "a", .headers = {{"Traceparent", foreign_parent}, {"tracestate", "k=v"}}});
  harness.send("q", {.id = "b", .headers = {{"traceparent", "00-\xff"}, {"tracestate", "k=v"}}});

  const std::string continued = foreign_trace + std::string(" > process q(a#1)");
  EXPECT_THAT(lineages(), UnorderedElementsAre(continued, continued + " > send out(a)",
                                               "process q(b#1)", "process q(b#1) > send out(b)"));
  const auto header_of = [](const SpanData& span) {
    return "00-" + hex(span.GetTraceId()) + '-' + hex(span.GetSpanId()) + "-01";
  };
  const std::vector<Outgoing> sent = harness.published("out");
  ASSERT_EQ(sent.size(), 2);
  EXPECT_EQ(
      sent[0].message.headers,
      (Headers{{"traceparent", header_of(*spans()[0])}, {"tracestate", "k=v"}, {"tenant", "t"}}));
  EXPECT_EQ(sent[1].message.headers.get("traceparent")->substr(0, 52),
            header_of(*spans()[2]).substr(0, 52));
  EXPECT_EQ(sent[1].message.headers.get("tracestate"), std::nullopt);
}

TEST_F(OtelTest, ATraceThatThePublisherGivesBeatsTheActiveSpan) {
  start({}, [this](const Message&) {
    publish("out", {.id = "b", .headers = {{"traceparent", foreign_parent}}});
    return Outcome::ack();
  });
  send({"a"});
  EXPECT_THAT(lineages(), UnorderedElementsAre("process q(a#1)",
                                               foreign_trace + std::string(" > send out(b)")));
}

TEST_F(OtelTest, AReplyStaysInTheTraceOfItsRequest) {
  start({}, [](const Message&) { return Outcome::reply({.id = "b"}); });
  publish("q", {.id = "a", .reply_to = "inbox"});
  EXPECT_THAT(lineages(), UnorderedElementsAre("send q(a)", "send q(a) > process q(a#1)",
                                               "send q(a) > send (reply)(b)"));
}

TEST_F(OtelTest, ARefusedReplyIsAnErrorWhoseAddressIsOnlyAnAttribute) {
  harness.fail(testing::Operation::publish);
  start({}, [this](const Message& message) {
    EXPECT_THROW(publish(message.envelope().reply_to, {}), PublishRefused);
    return Outcome::ack();
  });
  harness.send("q", {.reply_to = "inbox-7"});
  ASSERT_EQ(spans().size(), 2);
  EXPECT_EQ(spans()[0]->GetName(), "send (reply)");
  EXPECT_THAT(
      texts_of(spans()[0]->GetAttributes()),
      IsSupersetOf(Texts{{"messaging.destination.name", "inbox-7"}, {"error.type", "refused"}}));
  ASSERT_TRUE(measuring->ForceFlush());
  const auto& counts = measured->Get("ferry", "messaging.client.sent.messages");
  ASSERT_EQ(counts.size(), 1);
  EXPECT_EQ(texts_of(counts.begin()->first)["messaging.destination.name"], "(reply)");
}

TEST_F(OtelTest, AFailingExporterChangesNoSettlementAndRefusesNoPublish) {
  exporter->Shutdown({});
  measuring->Shutdown();
  start({}, [this](const Message&) {
    publish("out", {});
    return Outcome::ack();
  });
  publish("q", {.id = "a"});
  EXPECT_EQ(lineages(), Lines{});
  EXPECT_EQ(settlements(), Lines{"ack a"});
  EXPECT_EQ(harness.pending("out").size(), 1);
}

// The SDK cannot throw, so this is what is left to make the hooks do so.
TEST_F(OtelTest, HooksThatRunOutOfMemoryChangeNoSettlementAndRefuseNoPublish) {
  const Metrics metrics;
  options.hooks = metrics.hooks(options.hooks);
  const auto starve = [](auto& hooks) {
    for (auto& hook : hooks) {
      hook = [hook](auto& work) {
        next_allocation_fails = true;
        return hook(work);
      };
    }
  };
  starve(options.hooks.around_delivery);
  starve(options.hooks.around_publish);
  start({}, ack);
  publish("q", {.id = "a"});

  EXPECT_EQ(lineages(), Lines{});
  EXPECT_THAT(metrics.text(), ::testing::Not(::testing::HasSubstr("ferry_publishes_total")));
  EXPECT_EQ(settlements(), Lines{"ack a"});
}

TEST_F(OtelTest, WithNoSdkTheTraceStillPassesThrough) {
  options.hooks = otel::hooks();
  start({}, [this](const Message&) {
    publish("out", {});
    return Outcome::ack();
  });
  harness.send("q", {.headers = {{"traceparent", foreign_parent}}});
  harness.idle();
  EXPECT_EQ(harness.pending("out").at(0).headers.get("traceparent"), foreign_parent);
}

}  // namespace
}  // namespace ferry
