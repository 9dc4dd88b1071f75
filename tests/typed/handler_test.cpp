#include <map>
#include <memory>
#include <stdexcept>

#include <nlohmann/json.hpp>

#include "typed/pipeline.hpp"

namespace shop {
namespace {

using ferry::Message;
using ferry::on;
using ferry::Outcome;
using Handlers = Pipeline;

TEST_F(Handlers, EachEventReachesItsHandlerAsItsOwnType) {
  app.consume(orders, {.concurrency = 1},
              on<"order.placed", "order.amended">([&](const Order& order, const Message& message) {
                note(message.type() + " " + order.id + " for " + order.customer);
              }),
              on<"order.cancelled">([&](Cancellation gone) { note(std::move(gone.id)); }));
  send("order.placed", R"({"id":"o-1","customer":"ada","items":[]})");
  send("order.amended", R"({"id":"o-2","customer":"","items":[],"unknown":1})");
  send("order.cancelled", "\xEF\xBB\xBF{\"id\":\"o-3\"}\r\n");
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"order.placed o-1 for ada", "order.amended o-2 for guest", "o-3"}));
  EXPECT_EQ(app.status().at(0).acked, 3U);
}

TEST_F(Handlers, AnExactTypeBeatsPatternsWhichGoInOrderAndBeatTheDefault) {
  const auto named = [&](const char* name) { return [this, name] { note(name); }; };
  app.consume<"orders">(on(named("default")), on<"order.*">(named("prefix")),
                        on<"*.paid">(named("suffix")), on<"order.placed">(named("exact")));
  for (const auto* type : {"order.placed", "order.paid", "invoice.paid", "refund", ""}) {
    send(type, "no handler takes a payload, so this is never decoded");
  }
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"exact", "prefix", "suffix", "default", "default"}));
}

class Audit {
 public:
  virtual ~Audit() = default;
  void cancelled(const Cancellation& gone) { lines.push_back("cancelled " + gone.id); }
  virtual void placed(const Order& /*order*/) { lines.emplace_back("overridden"); }
  ferry::Disposal failed(const ferry::Failure& failure) {
    lines.emplace_back(to_string(failure.reason));
    return ferry::Disposal::ack;
  }

  Lines lines;
};

class Billing : public Audit {
 public:
  void placed(const Order& order) override { lines.push_back("charged " + order.id); }
  Outcome amended() const noexcept { return Outcome::reject("too late"); }
};

TEST_F(Handlers, MembersMayBeInheritedVirtualOrConst) {
  Billing billing;
  app.consume(orders, on<"order.placed">(&Audit::placed, billing),
              on<"order.amended">(&Billing::amended, std::as_const(billing)),
              on<"order.cancelled">(&Billing::cancelled, &billing),
              ferry::on_error(&Billing::failed, billing));
  send("order.placed", valid_order);
  send("order.cancelled", R"({"id":"o-2"})");
  send("order.amended", valid_order);
  run_until_idle();

  EXPECT_EQ(billing.lines, (Lines{"charged o-1", "cancelled o-2", "non-retryable"}));
  EXPECT_EQ(dead_letters(), Lines{});
}

Outcome refuse(const Cancellation& gone) {
  return Outcome::reject(gone.id + " has shipped");
}

TEST_F(Handlers, KeepWhatTheyOwnAlive) {
  auto shared = std::make_shared<Billing>();
  const std::weak_ptr<Billing> watched = shared;
  const auto unique = std::make_unique<Billing>();
  app.consume<"orders">(
      on<"shared">(&Billing::cancelled, shared), on<"unique">(&Billing::cancelled, unique),
      on<"function">(refuse),
      on([this, owned = std::make_unique<int>(7)]() mutable { note(std::to_string(++*owned)); }));
  shared.reset();
  for (const auto* type : {"shared", "unique", "function", "", ""}) send(type, R"({"id":"o-1"})");
  run_until_idle();

  ASSERT_FALSE(watched.expired());
  EXPECT_EQ(watched.lock()->lines, Lines{"cancelled o-1"});
  EXPECT_EQ(unique->lines, Lines{"cancelled o-1"});
  EXPECT_EQ(dead_letters(), Lines{"non-retryable after 1: o-1 has shipped"});
  EXPECT_EQ(notes(), (Lines{"8", "9"}));
}

TEST_F(Handlers, AHeaderIsFoundExactlyAndThenInAnyCase) {
  app.consume<"orders">(on([&](ferry::Header<"x-tenant"> tenant, const ferry::Headers& all) {
    note(std::string(tenant.value_or("nobody")) + " of " + std::to_string(all.size()));
  }));
  send({.headers = {{"X-Tenant", "folded"}, {"x-tenant", "exact"}}});
  send({.headers = {{"X-TENANT", "folded"}}});
  send({.headers = {{"x-tenants", "other"}}});
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"exact of 2", "folded of 1", "nobody of 1"}));
}

TEST_F(Handlers, TheMessageTellsAllThatIsKnownOfTheDelivery) {
  const ferry::Timestamp produced{1'700'000'000s};
  app.consume<"orders">(on([&](const Message& message, const std::stop_token& stop) {
                          EXPECT_EQ(message.id(), "m-1");
                          EXPECT_EQ(message.queue(), "orders");
                          EXPECT_EQ(message.type(), "order.placed");
                          EXPECT_EQ(message.key(), "ada");
                          EXPECT_EQ(message.body(), valid_order);
                          EXPECT_EQ(message.headers().get("x-tenant"), "acme");
                          EXPECT_EQ(message.content_type(), "application/json");
                          EXPECT_EQ(message.correlation_id(), "c-1");
                          EXPECT_EQ(message.driver(), "memory");
                          EXPECT_EQ(message.timestamp(), produced);
                          EXPECT_GT(message.received_at(), produced);
                          EXPECT_EQ(message.max_attempts(), 4);
                          EXPECT_EQ(message.redelivered(), message.attempt() > 1);
                          EXPECT_FALSE(message.draining());
                          EXPECT_TRUE(stop == message.stop_token() && !stop.stop_requested());
                          note(std::to_string(message.attempt()));
                          return message.attempt() == 1 ? Outcome::retry() : Outcome::ack();
                        }).retry({.attempts = 4, .delay = 1min}));
  send({.id = "m-1",
        .type = "order.placed",
        .key = "ada",
        .body = valid_order,
        .headers = {{"x-tenant", "acme"}},
        .content_type = "application/json",
        .correlation_id = "c-1",
        .timestamp = produced});
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"1", "2"}));
}

struct CallingTenant {
  static CallingTenant from_message(const Message& message) {
    const auto name = message.headers().get("x-tenant");
    if (!name) throw ferry::NonRetryable("no tenant");
    return {std::string(*name)};
  }

  std::string name;
};

TEST_F(Handlers, AParameterOfTheUsersOwnIsMadeFromTheMessage) {
  app.consume<"orders">(on([&](const CallingTenant& tenant) { note(tenant.name); }));
  send({.headers = {{"x-tenant", "acme"}}});
  send({});
  run_until_idle();

  EXPECT_EQ(notes(), Lines{"acme"});
  EXPECT_EQ(dead_letters(), Lines{"non-retryable after 1: no tenant"});
}

TEST_F(Handlers, PayloadsMayBeDynamicJsonTextOrBytes) {
  app.consume<"orders">(on<"json">([&](const nlohmann::json& json) { note(json.at("a").dump()); }),
                        on<"text">([&](const std::string& text) { note(text); }),
                        on<"bytes">([&](const ferry::Bytes& bytes) {
                          note(std::to_string(bytes.size()) + " bytes");
                        }));
  send("json", R"({"a": [18446744073709551615, null]})");
  send("text", "caf\xC3\xA9");
  send("bytes", std::string("\0\xFF\0", 3));
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"[18446744073709551615,null]", "caf\xC3\xA9", "3 bytes"}));
}

TEST_F(Handlers, OnlyAnOptionalPayloadTakesATombstone) {
  app.consume<"orders">(on<"optional">([&](const std::optional<std::string>& text) {
                          note(text.value_or("tombstone"));
                        }),
                        on<"plain">([&](const std::string& text) { note(text); }));
  send({.type = "optional", .tombstone = true});
  send({.type = "optional"});
  send({.type = "plain", .tombstone = true});
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"tombstone", ""}));
  EXPECT_THAT(dead_letters(), ElementsAre(StartsWith("decode after 1: the message is a tomb")));
}

TEST_F(Handlers, ABadBodyIsDeadLetteredUnchangedWithNoRunAndNoRetry) {
  app.consume<"orders">(on([&](const Order& order) { note(order.id); }));
  const Lines bad{R"({"id":"o-)", R"({"id":7,"items":[]})",
                  R"({"id":"","customer":"","items":[{"sku":"a","quantity":0}]})"};
  for (const auto& body : bad) send("", body);
  send("", valid_order);
  run_until_idle();

  EXPECT_EQ(notes(), Lines{"o-1"});
  EXPECT_THAT(dead_letters(),
              ElementsAre(StartsWith("decode after 1: the body is not valid JSON"),
                          MatchesRegex("validation after 1: .*id.* a string.*customer.* missing"),
                          MatchesRegex(R"(validation after 1: .*items\[0\]\.quantity.*id.*)")));
  Lines kept;
  for (const auto& letter : harness.dead_letters("orders")) kept.push_back(letter.message.body);
  EXPECT_EQ(kept, bad);
}

TEST_F(Handlers, AReleaseCostsNoAttemptAndARetryWaitsAsAsked) {
  std::vector<Outcome> outcomes{Outcome::release(), Outcome::retry(3h), Outcome::retry({}, "busy")};
  std::vector<ferry::Timestamp> times;
  app.consume<"orders">(on([&](const Message& message) {
                          note(std::to_string(message.attempt()));
                          times.push_back(message.received_at());
                          return outcomes.at(times.size() - 1);
                        }).retry({.attempts = 2}));
  send({});
  run_until_idle();

  ASSERT_EQ(notes(), (Lines{"1", "1", "2"}));
  EXPECT_EQ(times[2] - times[1], 3h);
  EXPECT_EQ(dead_letters(), Lines{"max-attempts after 2: busy"});
}

TEST_F(Handlers, TheirOwnRetryPolicyReplacesTheConsumers) {
  const auto fail = [](const Message& message) { throw std::runtime_error(message.type()); };
  const int from_settings = 4;
  const ferry::ConsumerOptions options{.retry = ferry::Retry{.attempts = 2}};
  app.consume<"orders">(
      options, on<"inherited">(fail), on<"variable">(fail).retry({.attempts = from_settings}),
      on<"computed">(fail).retry(ferry::Retry{.attempts = from_settings + 1}),
      on<"choosy">(fail).retry({.retry_on = [](const std::exception&) { return false; }}));
  for (const auto* type : {"inherited", "variable", "computed", "choosy"}) send(type, "");
  run_until_idle();

  EXPECT_THAT(
      dead_letters(),
      UnorderedElementsAre("max-attempts after 2: inherited", "max-attempts after 4: variable",
                           "max-attempts after 5: computed", "non-retryable after 1: choosy"));
}

TEST_F(Handlers, EveryFieldOfARetryPolicyShapesItsDelays) {
  std::map<std::string, std::vector<ferry::Timestamp>> times;
  const auto fail = [&](const Message& message) {
    times[message.type()].push_back(message.received_at());
    return Outcome::retry();
  };
  app.consume<"orders">(
      on<"capped">(fail).retry({.attempts = 4, .delay = 1h, .factor = 3, .max_delay = 5h}),
      on<"fixed">(fail).retry({.delay = 1h, .backoff = ferry::Backoff::fixed}),
      on<"custom">(fail).retry({.delay_for = [](int attempt) { return attempt * 7h; }}),
      on<"jittered">(fail).retry({.delay = 1000h, .jitter = true}));
  for (const auto* type : {"capped", "fixed", "custom", "jittered"}) send(type, "");
  run_until_idle();

  const auto delays = [&](const std::string& type) {
    std::vector<ferry::Duration> between;
    const auto& at = times[type];
    for (std::size_t i = 1; i < at.size(); ++i) between.push_back(at[i] - at[i - 1]);
    return between;
  };
  EXPECT_THAT(delays("capped"), ElementsAre(1h, 3h, 5h));
  EXPECT_THAT(delays("fixed"), ElementsAre(1h, 1h));
  EXPECT_THAT(delays("custom"), ElementsAre(7h, 14h));
  EXPECT_THAT(delays("jittered"), AllOf(SizeIs(2), Not(ElementsAre(1000h, 2000h))));
}

TEST_F(Handlers, AnErrorHandlerThatReturnsNothingKeepsTheDeadLetter) {
  app.consume<"orders">(on<"order.placed">([] {}),
                        ferry::on_error([&](const Message& message, const ferry::Failure& failure) {
                          note(message.type() + " " + std::string(to_string(failure.reason)));
                        }));
  send("order.lost", "");
  run_until_idle();

  EXPECT_EQ(notes(), Lines{"order.lost no-handler"});
  EXPECT_THAT(dead_letters(), ElementsAre(StartsWith("no-handler")));
}

struct Foreign {
  std::string event;
  std::string id;
};
BOOST_DESCRIBE_STRUCT(Foreign, (), (event, id))

TEST_F(Handlers, AForeignMessageGetsItsIdKeyAndTypeFromFunctions) {
  using ferry::Envelope;
  app.consume(
      orders,
      {.id_from = [](const Envelope& raw) { return ferry::decode<Foreign>(raw).id; },
       .key_from =
           [](const Envelope& raw) { return std::optional<std::string>(raw.headers.get("shard")); },
       .type_from = [](const Envelope& raw) { return ferry::decode<Foreign>(raw).event; }},
      on<"order.cancelled">([&](const Cancellation& /*gone*/, const Message& message) {
        note(message.id() + " " + message.key().value_or("no key"));
      }),
      on([] {}));
  send({.body = R"({"event":"order.cancelled","id":"o-1"})", .headers = {{"shard", "s-1"}}});
  send({.key = "own", .body = R"({"event":"order.cancelled","id":"o-2"})"});
  send({.body = R"({"id":"o-3"})"});
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"o-1 s-1", "o-2 own"}));
  EXPECT_THAT(dead_letters(), ElementsAre(MatchesRegex("decode .*event.* missing")));
}

TEST(HandlerSettings, WhatTheCompilerCannotSeeIsRefusedAtStart) {
  const auto refusal = [](const ferry::ConsumerOptions& options, const auto& handler,
                          int consumers = 1) -> std::string {
    const ferry::testing::Harness harness;
    ferry::App app(harness.broker(), quiet);
    try {
      while (consumers-- > 0) app.consume<"orders">(options, handler);
      app.start();
    } catch (const ferry::ConfigError& error) {
      return error.what();
    }
    return "started";
  };
  const auto handler = on<"job">([] {});
  int none = 0;

  EXPECT_EQ(refusal({}, handler), "started");
  EXPECT_THAT(refusal({}, handler, 2), HasSubstr("orders"));
  EXPECT_THAT(refusal({.concurrency = 0}, handler), HasSubstr("concurrency"));
  EXPECT_THAT(refusal({.dead_letters = ferry::DeadLetters::to("orders")}, handler),
              HasSubstr("dead"));
  EXPECT_THAT(refusal({}, handler.timeout(0s)), HasSubstr("timeout"));
  EXPECT_THAT(refusal({}, handler.retry({.attempts = none})), HasSubstr("attempts"));
  EXPECT_THAT(refusal({}, handler.retry({.delay = 2s, .max_delay = 1s})), HasSubstr("max_delay"));
}

}  // namespace
}  // namespace shop
