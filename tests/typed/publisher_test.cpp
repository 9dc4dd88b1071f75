#include <array>
#include <cstdint>

#include "typed/pipeline.hpp"

namespace shop {
namespace {

using ferry::event;
using ferry::on;

class Publishers : public Pipeline {
 protected:
  /// Each message that reached the broker, as "type key body".
  Lines published(const std::string& queue = "orders") {
    Lines lines;
    for (const auto& outgoing : harness.published(queue)) {
      const auto& message = outgoing.message;
      lines.push_back(message.type + " " + message.key.value_or("-") + " " + message.body);
    }
    return lines;
  }

  const ferry::Publisher<decltype(orders)> publisher = app.publisher(orders);
};

TEST_F(Publishers, ThePayloadPicksTheEventUnlessTwoShareIt) {
  const auto receipt = publisher.publish(Cancellation{"o-1"});
  publisher.publish<"order.amended">(Order{"o-2", "ada"});

  EXPECT_EQ(published(), (Lines{R"(order.cancelled - {"id":"o-1"})",
                                R"(order.amended - {"id":"o-2","customer":"ada","items":[]})"}));
  const auto messages = harness.pending("orders");
  EXPECT_EQ(messages.at(0).content_type, "application/json");
  EXPECT_EQ(messages.at(0).id, receipt.id);
  EXPECT_NE(messages.at(1).id, receipt.id);
}

TEST_F(Publishers, EveryOptionReachesTheHandler) {
  app.consume(orders, on([&](const ferry::Message& message) {
                EXPECT_EQ(message.key(), "given");
                EXPECT_EQ(message.correlation_id(), "c-1");
                EXPECT_EQ(message.content_type(), "application/vnd.order+json");
                EXPECT_EQ(message.headers(), (ferry::Headers{{"via", "a"}, {"via", "b"}}));
                EXPECT_EQ(message.received_at() - message.timestamp().value(), 6h);
                note(message.id());
              }));
  const auto receipt = publisher.publish<"order.placed">(
      Order{"o-1", "ada"}, {.id = "m-1",
                            .key = "given",
                            .correlation_id = "c-1",
                            .content_type = "application/vnd.order+json",
                            .headers = {{"via", "a"}, {"via", "b"}},
                            .delay = 6h});
  run_until_idle();

  EXPECT_EQ(receipt.id, "m-1");
  EXPECT_EQ(notes(), Lines{"m-1"});
}

TEST_F(Publishers, SendANormalisedCopyAndTakeTheKeyFromIt) {
  const Order order{"o-1"};
  publisher.publish<"order.placed">(order);

  EXPECT_EQ(published(), Lines{R"(order.placed guest {"id":"o-1","customer":"guest","items":[]})"});
  EXPECT_EQ(order.customer, "");
}

struct Reading {
  std::int64_t sensor = 0;
  std::optional<std::string> site{};
};
BOOST_DESCRIBE_STRUCT(Reading, (), (sensor, site))

TEST_F(Publishers, AKeyMayBeAnIntegerAnOptionalOrComputed) {
  static constexpr auto readings =
      ferry::queue<"readings">(event<"integer", Reading>.keyed_by(&Reading::sensor),
                               event<"optional", Reading>.keyed_by(&Reading::site),
                               event<"computed", std::string>.keyed_by([](const std::string& text) {
                                 return std::string_view(text).substr(0, 2);
                               }));
  const auto sensors = app.publisher(readings);
  sensors.publish<"integer">(Reading{-7});
  sensors.publish<"optional">(Reading{1});
  sensors.publish("be: 12 degrees");
  sensors.publish<"optional">(Reading{1, "roof"});

  EXPECT_EQ(published("readings"),
            (Lines{R"(integer -7 {"sensor":-7})", R"(optional - {"sensor":1})",
                   "computed be be: 12 degrees", R"(optional roof {"sensor":1,"site":"roof"})"}));
}

TEST_F(Publishers, NothingInvalidIsSentInAnyForm) {
  const Order invalid{"", "ada", {{"a", 1}, {"b", 1}, {"c", 0}}};
  const auto both_issues = Throws<ferry::ValidationError>(
      Property(&ferry::ValidationError::issues,
               ElementsAre(ferry::Issue{"items[2].quantity", "must be at least 1"},
                           ferry::Issue{"id", "must not be empty"})));

  EXPECT_THAT([&] { publisher.publish<"order.placed">(invalid); }, both_issues);
  EXPECT_THAT([&] { publisher.publish_async<"order.placed">(invalid); }, both_issues);
  EXPECT_THAT([&] { publisher.publish_batch<"order.placed">(std::array{Order{"o-1"}, invalid}); },
              both_issues);
  harness.idle();
  EXPECT_EQ(published(), Lines{});
}

TEST_F(Publishers, BatchesAndAsynchronousPublishesKeepTheirOrder) {
  const auto pending = publisher.publish_async(Cancellation{"1"}, {.id = "first"});
  const auto same = publisher.publish_batch(std::vector<Cancellation>{{"2"}, {"3"}});
  const auto mixed =
      publisher.publish_batch({publisher.prepare<"order.placed">(std::nullopt, {.key = "gone"}),
                               publisher.prepare(Cancellation{"5"}, {.id = "last"})});

  EXPECT_EQ(pending.get().id, "first");
  EXPECT_EQ(same.size(), 2U);
  EXPECT_EQ(mixed.at(1).id, "last");
  EXPECT_EQ(published(),
            (Lines{R"(order.cancelled - {"id":"1"})", R"(order.cancelled - {"id":"2"})",
                   R"(order.cancelled - {"id":"3"})", "order.placed gone ",
                   R"(order.cancelled - {"id":"5"})"}));
  EXPECT_TRUE(harness.pending("orders").at(3).tombstone);
}

TEST_F(Publishers, ARefusalAndAnUnknownOutcomeAreDistinctAndCarryTheId) {
  const auto publish = [&] { publisher.publish(Cancellation{"o-1"}, {.id = "m-1"}); };
  const auto has_the_id = Property(&ferry::PublishError::id, "m-1");

  harness.fail(ferry::testing::Operation::publish);
  EXPECT_THAT(publish, Throws<ferry::PublishRefused>(has_the_id));
  harness.fail(ferry::testing::Operation::publish, {.outcome_unknown = true});
  EXPECT_THAT(publish, Throws<ferry::PublishUnknown>(has_the_id));
}

struct IdCodec {
  static constexpr std::string_view content_type = "text/x-id";

  static std::string encode(const Cancellation& gone) { return "#" + gone.id; }
  static void decode(std::string_view bytes, Cancellation& gone) {
    if (!bytes.starts_with('#')) throw ferry::DecodeError("no #");
    gone.id = bytes.substr(1);
  }
};

TEST_F(Publishers, EventsThatShareAStructAndAHandlerKeepTheirOwnCodecs) {
  static constexpr auto versions =
      ferry::queue<"orders">(event<"v1", Cancellation, IdCodec>, event<"v2", Cancellation>);
  app.consume(versions, on<"v*">([&](const Cancellation& gone, const ferry::Message& message) {
                note(gone.id + " as " + message.content_type());
              }));
  app.publisher(versions).publish<"v1">(Cancellation{"o-1"});
  app.publisher(versions).publish<"v2">(Cancellation{"o-2"});
  send("v1", R"({"id":"o-3"})");
  run_until_idle();

  EXPECT_EQ(published(), (Lines{"v1 - #o-1", R"(v2 - {"id":"o-2"})"}));
  EXPECT_EQ(notes(), (Lines{"o-1 as text/x-id", "o-2 as application/json"}));
  EXPECT_EQ(dead_letters(), Lines{"decode after 1: no #"});
}

}  // namespace
}  // namespace shop
