#include <atomic>

#include "drivers/rabbitmq/fixture.hpp"

namespace ferry::rabbitmq {
namespace {

class Queues : public RabbitTest {
 protected:
  /// Throws unless the queue has exactly these arguments.
  void require_arguments(const std::string& name, Arguments arguments) const {
    if (GetParam() == "rabbitmq") arguments.erase("x-delivery-limit");
    const RawClient client = box.raw();
    static_cast<void>(client.look_at(name));
    client.declare(name, arguments);
  }

  [[nodiscard]] std::uint32_t consumers() const { return box.raw().look_at(queue).consumer_count; }
  void await_consumers(std::uint32_t count) const {
    ASSERT_TRUE(eventually([&] { return consumers() == count; }));
  }

  void replace_with_limited_queue() const {
    box.raw().remove(queue);
    box.raw().declare(queue, {{"x-queue-type", "quorum"}, {"x-delivery-limit", 2}});
  }

  /// More often than any delivery limit in these tests allows.
  void expect_survives_releases(const std::function<void(const Worker&)>& first = {}) {
    std::atomic<int> runs = 0;
    const Worker worker{
        *this, [&](const Message&) { return ++runs < 25 ? Outcome::release() : Outcome::ack(); }};
    if (first) first(worker);
    connect_anew().publish(outgoing("released"));
    worker.await_seen(25);
  }
};
INSTANTIATE_TEST_SUITE_P(On, Queues, both_versions(), broker_name);

TEST_P(Queues, AConsumerDeclaresQuorumQueuesAndOnlyItsOwnGetsTheExtraArguments) {
  options.queue_arguments = {{"x-max-length", 10}, {"x-message-ttl", 60'000}};
  rabbit_consumer.queue_arguments = {{"x-max-length", 20}};
  consumer.retry = Retry{.delay = 30s, .backoff = Backoff::fixed};
  const Worker worker{*this};

  require_arguments(queue, {{"x-queue-type", "quorum"},
                            {"x-delivery-limit", -1},
                            {"x-max-length", 20},
                            {"x-message-ttl", 60'000}});
  require_arguments(queue + ".dlq", {{"x-queue-type", "quorum"}, {"x-delivery-limit", -1}});
  require_arguments(queue + ".delay.30000", {{"x-queue-type", "quorum"},
                                             {"x-message-ttl", 30'000},
                                             {"x-dead-letter-exchange", ""},
                                             {"x-dead-letter-routing-key", queue},
                                             {"x-dead-letter-strategy", "at-least-once"},
                                             {"x-overflow", "reject-publish"}});
  EXPECT_THAT(log(), Not(HasSubstr("warn")));
}

TEST_P(Queues, VerifyingDeclaresNothingAndNamesWhatIsMissing) {
  options.declare = false;
  const auto start = [&] { const Worker worker{*this}; };
  EXPECT_THAT(start,
              ThrowsMessage<ConfigError>(HasSubstr("cannot find the queue \"" + queue + '"')));
  box.raw().declare(queue);
  EXPECT_THAT(start, ThrowsMessage<ConfigError>(HasSubstr(queue + ".dlq")));
  box.raw().declare(queue + ".dlq");

  const Worker worker{*this};
  publish("a");
  worker.await_seen(1);
}

TEST_P(Queues, ArgumentsThatTheBrokerRefusesCreateNoOtherQueue) {
  options.queue_arguments = {{"x-message-ttl", "soon"}};
  EXPECT_THAT([&] { connection(); }, ThrowsMessage<ConfigError>(HasSubstr("x-message-ttl")));
  EXPECT_THROW(static_cast<void>(connect_anew().count(queue)), ConfigError);
}

TEST_P(Queues, AnUnknownExchangeTypeIsAConfigurationError) {
  options.exchanges = {{.name = queue, .type = "no-such-type"}};
  EXPECT_THAT([&] { connection(); }, ThrowsMessage<ConfigError>(HasSubstr("no-such-type")));
}

TEST_P(Queues, APlainClassicQueueIsUsedAsItIsAndKnownToHaveNoLimit) {
  box.raw().declare(queue);
  expect_survives_releases();
  EXPECT_THAT(log(), AllOf(HasSubstr("used as it is"), Not(HasSubstr("delivery limit"))));
}

TEST_P(Queues, AnUnknownDeliveryLimitIsWarnedOfAndDropsNoReleasedMessage) {
  box.raw().declare(queue, {{"x-queue-type", "quorum"}, {"x-delivery-limit", 2}});
  expect_survives_releases();
  EXPECT_THAT(log(), HasSubstr("delivery limit"));
}

TEST_P(Queues, AChosenDeliveryLimitDropsNoReleasedMessage) {
  options.queue_arguments = {{"x-delivery-limit", 2}};
  expect_survives_releases();
}

TEST_P(Queues, ADeliveryLimitThatComesDuringAnOutageDropsNoReleasedMessage) {
  expect_survives_releases([&](const Worker& worker) {
    box.proxy.refuse();
    box.proxy.cut();
    worker.await_state(ConsumerState::connecting);
    replace_with_limited_queue();
    box.proxy.heal();
  });
}

TEST_P(Queues, ADeliveryLimitThatComesDuringAPauseDropsNoReleasedMessage) {
  expect_survives_releases([&](const Worker& worker) {
    await_consumers(1);
    worker.consumer().pause();
    await_consumers(0);
    replace_with_limited_queue();
    worker.consumer().resume();
  });
}

TEST_P(Queues, ADelayQueueWithOtherArgumentsIsPassedOver) {
  options.in_process_delay = 0ms;
  box.raw().declare(queue + ".delay.20");
  const Worker worker{*this, [](const Message&) { return Outcome::retry(); }};
  publish("a");
  worker.await_seen(3);
}

TEST_P(Queues, LookingAtDeadLettersKeepsThemInOrderOrIsRefused) {
  const std::string dead = queue + ".dlq";
  connection();
  for (const char* id : {"a", "b", "c"}) {
    connection().publish({.queue = dead, .message = {.id = id}});
  }
  std::string order;
  for (int look = 0; look < 30; ++look) {
    order.clear();
    for (const DeadLetter& letter : await_dead_letters(3)) order += letter.message.id;
  }
  EXPECT_EQ(order, "abc");

  box.raw().remove(dead);
  box.raw().declare(dead, {{"x-queue-type", "quorum"}, {"x-delivery-limit", 1}});
  connection().publish({.queue = dead});
  EXPECT_THAT([&] { await_dead_letters(1); },
              ThrowsMessage<ConfigError>(HasSubstr("no_delivery_limit")));
}

TEST_P(Queues, ListedExchangesQueuesAndBindingsAreDeclaredOnConnecting) {
  const std::string outer = rig::unique_name("outer");
  const std::string inner = rig::unique_name("inner");
  options.exchanges = {{.name = inner, .type = "headers", .bindings = {{outer, "eu.#"}}}, {outer}};
  options.queues = {{.name = queue, .bindings = {{inner, "", {{"version", 2}}}}}};
  const Connection link = connect_anew();

  link.publish(
      outgoing("a", {.exchange = outer, .routing_key = "eu.x", .headers = {{"version", 2}}}));
  EXPECT_THROW(link.publish(outgoing("b", {.exchange = outer, .routing_key = "eu.x"})),
               PublishRefused);
  await_ready(queue, 1);
}

TEST_P(Queues, ASingleActiveConsumerHandsAKeyOverInOrder) {
  rabbit_consumer.single_active_consumer = true;
  consumer.ordering = Ordering::key;
  consumer.prefetch = 4;
  std::vector<std::string> rest;
  for (int n = 0; n < 12; ++n) {
    Outgoing next = outgoing(std::to_string(n));
    next.message.key = "one";
    connection().publish(next);
    if (n > 0) rest.push_back(next.message.id);
  }
  Worker first{*this, [](const Message& message) {
                 hold(message, [] { return false; });
                 return Outcome::ack();
               }};
  first.await_seen(1);
  rabbit_consumer.tag = queue + "-standby";
  const Worker second{*this};
  // Only this listing has the consumers that wait.
  ASSERT_TRUE(eventually([&] {
    return box.broker.ctl({"list_consumers"}).find(rabbit_consumer.tag) != std::string::npos;
  }));
  EXPECT_THAT(second.ids(), ElementsAre());

  EXPECT_TRUE(first.app().drain().get().clean());
  second.await_seen(rest.size());
  EXPECT_EQ(second.ids(), rest);
}

TEST_P(Queues, AnExclusiveConsumerKeepsAnotherWaiting) {
  rabbit_consumer = {.queue_type = QueueType::classic, .exclusive = true};
  Worker first{*this};
  await_consumers(1);
  const Worker second{*this};
  EXPECT_TRUE(
      eventually([&] { return second.status().cause.find("exclusive") != std::string::npos; }));

  first.app().drain().wait();
  publish("a");
  second.await_seen(1);
}

TEST_P(Queues, TheConsumerWithTheHighestPriorityIsServedAndShowsItsTagAndName) {
  rabbit_consumer = {.queue_type = QueueType::classic, .priority = 1};
  const Worker low{*this};
  rabbit_consumer.priority = 9;
  rabbit_consumer.tag = queue + "-tag";
  rabbit_consumer.arguments = {{"x-note", queue + "-note"}};
  options.connection_name = queue + "-name";
  const Worker high{*this};
  await_consumers(2);

  publish_numbers(8);
  high.await_seen(8);
  EXPECT_THAT(low.ids(), ElementsAre());
  EXPECT_THAT(box.broker.ctl({"list_consumers"}),
              AllOf(HasSubstr(queue + "-tag"), HasSubstr(queue + "-note")));
  EXPECT_THAT(box.broker.ctl({"list_connections", "client_properties"}),
              AllOf(HasSubstr("-name (consuming)"), HasSubstr("-name (publishing)")));
}

TEST_P(Queues, ResumingNeverHoldsMoreThanThePrefetch) {
  consumer.concurrency = 2;
  consumer.prefetch = 2;
  rabbit_consumer.tag = "worker";
  publish_numbers(10);
  std::atomic<bool> go_on = false;
  const Worker worker{*this, [&](const Message& message) {
                        hold(message, [&] { return go_on.load(); });
                        return Outcome::ack();
                      }};
  worker.await_seen(2);
  worker.consumer().pause();
  worker.consumer().resume();
  await_ready(queue, 6);
  EXPECT_EQ(worker.status().in_flight, 2U);

  go_on = true;
  EXPECT_TRUE(eventually([&] { return worker.status().acked == 10; }));
  EXPECT_EQ(worker.seen().size(), 10U);
}

TEST_P(Queues, ASlowHandlerHoldsBackNoOtherAckAndNoneIsLostAtTheClose) {
  consumer.concurrency = 2;
  consumer.prefetch = 500;
  publish_numbers(3000);
  Worker worker{*this, [](const Message& message) {
                  if (message.id() != "0") return Outcome::ack();
                  hold(message, [] { return false; });
                  return Outcome::release();
                }};
  worker.await_seen(3000);
  EXPECT_TRUE(worker.app().drain().get().clean());
  await_ready(queue, 1);
}

TEST_P(Queues, AtMostOnceRunsAFailedMessageNoMore) {
  consumer = {.at_most_once = true};
  Worker worker{*this, [](const Message&) -> Outcome { throw std::runtime_error("failed"); }};
  publish_numbers(3);
  worker.await_seen(3);
  worker.app().drain().wait();

  const Worker next{*this};
  publish("marker");
  EXPECT_EQ(next.await_seen(1).front().id, "marker");
}

TEST_P(Queues, ADeletedDeadLetterQueueIsDeclaredAgainBeforeTheOriginalIsAcked) {
  connection();
  const Worker worker{*this, [](const Message&) { return Outcome::reject("no"); }};
  box.raw().remove(queue + ".dlq");
  publish("kept");
  ASSERT_TRUE(eventually([&] { return worker.status().dead_lettered == 1; }));
  EXPECT_GE(worker.seen().size(), 2U);
  EXPECT_EQ(await_dead_letters(1).at(0).message.id, "kept");
}

TEST_P(Queues, AMessageWithNoRoomInItsFrameForADeadLettersHeadersStaysAndIsLogged) {
  connection();
  Worker worker{*this};
  Table headers({{"filler", std::string(AMQP_DEFAULT_FRAME_SIZE - 150, 'x')}});
  amqp_basic_properties_t properties{};
  properties._flags = AMQP_BASIC_HEADERS_FLAG;
  properties.headers = headers.get();
  box.raw().publish(queue, "crowded", properties);
  ASSERT_TRUE(eventually([&] { return worker.status().released >= 2; })) << log();
  EXPECT_THAT(log(), HasSubstr("headers are larger than a frame"));

  publish("next");
  EXPECT_EQ(worker.await_seen(1).front().id, "next");
  EXPECT_EQ(worker.status().reconnects, 0U);
  worker.app().drain().wait();
  await_ready(queue, 1);
  await_ready(queue + ".dlq", 0);
}

TEST_P(Queues, AQueueThatIsDeletedUnderItsConsumerIsDeclaredAgain) {
  const Worker worker{*this};
  await_consumers(1);
  box.raw().remove(queue);
  ASSERT_TRUE(
      eventually([&] { return log().find("cancelled the consumer") != std::string::npos; }));
  worker.await_state(ConsumerState::running);
  connect_anew().publish(outgoing("a"));
  worker.await_seen(1);
}

TEST_P(Queues, AConsumerThatOnlyVerifiesIsUnhealthyUntilItsQueueIsBack) {
  connection();
  options.declare = false;
  const Worker worker{*this};
  await_consumers(1);
  box.raw().remove(queue);
  ASSERT_TRUE(
      eventually([&] { return worker.status().cause.starts_with("cannot find the queue"); }));
  EXPECT_EQ(worker.status().state, ConsumerState::connecting);

  box.raw().declare(queue);
  publish("a");
  worker.await_seen(1);
  EXPECT_EQ(worker.status().state, ConsumerState::running);
}

TEST_P(Queues, TheConsumerTimeoutSparesABackoffAndIsNamedWhenAHandlerOutlastsIt) {
  const auto undo = time_out_consumers(2s);
  options.consumer_timeout = 2s;
  consumer.retry = Retry{.delay = 2500ms, .backoff = Backoff::fixed};
  const auto timed_out = [&] { return log().find("timed out") != std::string::npos; };
  std::atomic<bool> timed_out_in_backoff = true;
  std::atomic<int> runs = 0;
  const Worker worker{*this, [&](const Message& message) {
                        if (message.attempt() == 1) return Outcome::retry();
                        if (++runs == 1) timed_out_in_backoff = timed_out();
                        hold(message, timed_out);
                        return Outcome::ack();
                      }};
  publish("slow");
  ASSERT_TRUE(eventually([&] { return worker.status().acked == 1; })) << log();
  EXPECT_FALSE(timed_out_in_backoff);
  EXPECT_EQ(worker.status().lost_settlements, 1U);
}

}  // namespace
}  // namespace ferry::rabbitmq
