#include <atomic>

#include "drivers/rabbitmq/delays.hpp"
#include "drivers/rabbitmq/fixture.hpp"

namespace ferry::rabbitmq {
namespace {

using Publishing = RabbitTest;
INSTANTIATE_TEST_SUITE_P(On, Publishing, both_versions(), broker_name);

constexpr auto confirmed = PublishStatus::confirmed;
constexpr auto refused = PublishStatus::refused;

std::vector<PublishResult> results_of(const Connection& connection, std::vector<Outgoing> batch) {
  try {
    connection.publish_batch(std::move(batch));
  } catch (const BatchError& error) {
    return error.results();
  }
  throw std::runtime_error("every message was confirmed");
}

TEST_P(Publishing, AReturnedMessageFailsOnlyItsOwnPublishThoughOthersShareItsId) {
  std::vector<Outgoing> batch(60, outgoing("same"));
  for (std::size_t n = 0; n < batch.size(); n += 3) batch[n].queue += ".missing";
  const auto results = results_of(connection(), batch);

  for (std::size_t n = 0; n < batch.size(); ++n) {
    EXPECT_EQ(results[n].status, n % 3 == 0 ? refused : confirmed) << n;
  }
  EXPECT_THAT(results[0].error, HasSubstr(".missing\" does not exist"));
  await_ready(queue, 40);
}

TEST_P(Publishing, AReturnIsToldFromTwinsThatDifferOnlyInAHeader) {
  const std::string exchange = rig::unique_name("versions");
  rabbit_consumer = {.exchanges = {{exchange, "headers"}},
                     .bindings = {{exchange, "", {{"version", 0}}}}};
  std::vector<Outgoing> batch;
  batch.reserve(60);
  for (int n = 0; n < 60; ++n) {
    batch.push_back(outgoing("same", {.exchange = exchange, .headers = {{"version", n % 2}}}));
    batch.back().message.headers = {{"z", "last by name"}, {"a", "first by name"}};
  }
  const auto results = results_of(connection(), batch);

  for (std::size_t n = 0; n < batch.size(); ++n) {
    EXPECT_EQ(results[n].status, n % 2 == 0 ? confirmed : refused) << n;
  }
  await_ready(queue, 30);
}

TEST_P(Publishing, AMessageThatClosesTheChannelFailsOnlyItsOwnPublish) {
  const auto results = results_of(
      connection(),
      {outgoing("a"), outgoing("b"), outgoing("lost", {.exchange = queue + ".missing"}),
       outgoing("c"), outgoing("d"), outgoing("forged", {.user_id = "other"}), outgoing("e")});

  for (const std::size_t n : {0, 1, 3, 4, 6}) EXPECT_EQ(results[n].status, confirmed) << n;
  EXPECT_EQ(results[2].status, refused);
  EXPECT_THAT(results[2].error, HasSubstr("no exchange"));
  EXPECT_EQ(results[5].status, refused);
  EXPECT_THAT(results[5].error, HasSubstr("user_id"));
  await_ready(queue, 5);
}

TEST_P(Publishing, AnUnroutableMessageIsConfirmedOnlyIfItIsNotMandatory) {
  const Outgoing strict = outgoing("a", {.exchange = "amq.topic", .routing_key = queue});
  EXPECT_THAT([&] { connection().publish(strict); },
              ThrowsMessage<PublishRefused>(HasSubstr("no queue is bound")));
  EXPECT_NO_THROW(connection().publish(
      outgoing("b", {.exchange = "amq.topic", .routing_key = queue, .mandatory = false})));
}

TEST_P(Publishing, AFullQueueRefuses) {
  options.queue_type = QueueType::classic;
  options.queue_arguments = {{"x-max-length", 1}, {"x-overflow", "reject-publish"}};
  publish("fits");
  EXPECT_THAT([&] { publish("over"); }, ThrowsMessage<PublishRefused>(HasSubstr("may be full")));
}

TEST_P(Publishing, PriorityOrdersAndExpirationRemoves) {
  rabbit_consumer = {.queue_type = QueueType::classic, .queue_arguments = {{"x-max-priority", 5}}};
  connection().publish(outgoing("expires", {.expiration = 1ms}));
  await_ready(queue, 0);
  connection().publish(outgoing("low", {.priority = 1}));
  connection().publish(outgoing("high", {.priority = 5, .expiration = 1h, .app_id = "shop"}));

  const Worker worker{*this};
  const Envelope first = worker.await_seen(2).front();
  EXPECT_THAT(worker.ids(), ElementsAre("high", "low"));
  const Properties& raw = *properties(first);
  EXPECT_EQ(raw.priority, 5);
  EXPECT_EQ(raw.expiration, "3600000");
  EXPECT_EQ(raw.app_id, "shop");
  EXPECT_TRUE(raw.persistent);
}

TEST_P(Publishing, ACopyKeepsItsRouteAndPriorityButNeverExpires) {
  const std::string exchange = rig::unique_name("events");
  rabbit_consumer = {.exchanges = {{exchange}},
                     .bindings = {{exchange, "order.*"}},
                     .type_from_routing_key = true};
  options.in_process_delay = 0ms;
  const Worker worker{*this, [](const Message&) { return Outcome::retry(); }};
  connection().publish(outgoing(
      "a", {.exchange = exchange, .routing_key = "order.placed", .priority = 3, .expiration = 1h}));

  auto hops = worker.await_seen(3);
  hops.push_back(await_dead_letters(1).at(0).message);
  for (const Envelope& hop : hops) {
    EXPECT_EQ(hop.type, "order.placed");
    EXPECT_EQ(properties(hop)->exchange, exchange);
    EXPECT_EQ(properties(hop)->routing_key, "order.placed");
    EXPECT_EQ(properties(hop)->priority, 3);
    EXPECT_FALSE(hop.headers.get("x-death"));
  }
  EXPECT_EQ(properties(hops.back())->expiration, "");
}

TEST_P(Publishing, NoDelayIsShortenedAndEachReachesItsOwnQueue) {
  // As a binding's pattern, this name would match the other.
  const std::string wild = box.own(queue + ".#");
  connection().declare(wild, {.dead_letters = DeadLetters::off()});
  std::atomic<int> early = 0;
  const Worker worker{*this, [&](const Message& message) {
                        // The broker's clock ticks in whole milliseconds.
                        const auto now = Deadline::clock::now() + 1ms;
                        early += now.time_since_epoch().count() < std::stoll(message.body());
                        return Outcome::ack();
                      }};
  const std::vector<Duration> delays{1023ms, 1ms, 2ms, 3ms, 170ms, 256ms, 341ms};
  connection().publish({.queue = wild, .delay = 1023ms});
  for (const Duration delay : delays) {
    const auto due = (Deadline::clock::now() + delay).time_since_epoch().count();
    connection().publish(
        {.queue = queue, .message = {.body = std::to_string(due)}, .delay = delay});
  }
  worker.await_seen(delays.size());
  await_ready(wild, 1);
  EXPECT_EQ(worker.seen().size(), delays.size());
  EXPECT_EQ(early, 0);
}

TEST_P(Publishing, ADelayedMessageForNoQueueIsRefusedOrParked) {
  options.delay_prefix = rig::unique_name("delays");
  for (int level = 0; level < 3; ++level) {
    box.own(options.delay_prefix + '.' + std::to_string(level));
  }
  const std::string parked = box.own(options.delay_prefix + ".unroutable");
  const Outgoing delayed{.queue = queue, .delay = 5ms};
  const Connection link = connect_anew();
  EXPECT_THAT([&] { link.publish(delayed); }, ThrowsMessage<PublishRefused>(HasSubstr("no queue")));

  // What the lowest level sends on for a queue that has been deleted meanwhile.
  const std::string key = DelayLevels::routing_key(1ms, {"gone"});
  link.publish(outgoing("orphan", {.exchange = options.delay_prefix + ".0", .routing_key = key}));
  await_ready(parked, 1);
}

TEST_P(Publishing, AnAlarmLeavesAPublishUnknownWhileAcksFlowAndClosingIsBounded) {
  consumer.prefetch = 2;
  publish_numbers(20);
  app_options.operation_timeout = 2s;
  app_options.drain_timeout = 1s;
  std::optional<Connection> impatient = connect_anew();
  app_options.operation_timeout = rig::patience;
  {
    const Undo undo{box.broker, {"set_vm_memory_high_watermark", "0.4"}};
    box.broker.ctl({"set_vm_memory_high_watermark", "absolute", "1"});
    // Until the alarm has reached the connection, a publish may still be confirmed.
    const std::string other = new_queue();
    box.raw().declare(other);
    std::string error;
    ASSERT_TRUE(eventually([&] {
      try {
        impatient->publish({.queue = other, .message = {.body = "unread"}});
      } catch (const PublishUnknown& unknown) {
        error = unknown.what();
      }
      return !error.empty();
    }));
    EXPECT_THAT(error, HasSubstr("blocks publishing"));
    EXPECT_THAT(log(), HasSubstr("low on memory"));
    EXPECT_THROW(impatient->publish({.queue = other}), PublishRefused);

    const Worker worker{*this};
    worker.await_seen(20);
    const PendingPublish pending = impatient->publish_async({.queue = other});
    impatient.reset();
    EXPECT_TRUE(pending.ready());
  }
  EXPECT_NO_THROW(publish("after"));
}

TEST_P(Publishing, AHandlersPublishIsFlushedByTheDrain) {
  const std::string replies = new_queue();
  box.raw().declare(replies);
  publish("request");
  std::optional<Connection> link;
  Worker worker{*this, [&](const Message& message) {
                  hold(message, [] { return false; });
                  link->publish_async({.queue = replies});
                  return Outcome::ack();
                }};
  link = worker.app().connection();
  worker.await_seen(1);

  EXPECT_TRUE(worker.app().drain().get().clean());
  EXPECT_EQ(box.raw().look_at(replies).message_count, 1U);
  EXPECT_EQ(worker.status().acked, 1U);
}

}  // namespace
}  // namespace ferry::rabbitmq
