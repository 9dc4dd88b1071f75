#include <gmock/gmock.h>

#include "engine/fixture.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using ::testing::UnorderedElementsAre;

class Batches : public EngineTest {
 protected:
  /// Traces each batch as "id id @milliseconds".
  Consumer start_batches(ConsumerOptions consumer, Batching batching, Handle each = ack) {
    const auto run = [this, each = std::move(each)](std::span<const Message* const> messages) {
      std::string line;
      for (const Message* message : messages) line += message->id() + ' ';
      trace.add(line + '@' + std::to_string(harness.elapsed().count()));
      std::vector<Outcome> outcomes;
      for (const Message* message : messages) outcomes.push_back(each(*message));
      return outcomes;
    };
    return start({.options = std::move(consumer),
                  .handlers = {{.batch = BatchDefinition{.batching = batching, .run = run}}}});
  }
};

TEST_F(Batches, RunWhenFullOrWhenTheirFirstHasWaited) {
  send({"a", "b", "c", "d"});
  harness.send("q", {.id = "e"}, 30ms);
  start_batches({}, {.size = 3, .wait = 50ms});
  harness.idle();

  EXPECT_EQ(trace.lines(), (Lines{"a b c @0", "d e @50"}));
  EXPECT_EQ(app().status().at(0).acked, 5U);
}

TEST_F(Batches, SettleEachMessageByItsOwnOutcome) {
  send({"ack", "retry", "no"});
  start_batches({}, {.size = 3}, [](const Message& message) {
    if (message.id() == "no") return Outcome::reject("not this one");
    return message.id() == "retry" && message.attempt() == 1 ? Outcome::retry() : Outcome::ack();
  });
  harness.idle();

  EXPECT_EQ(settlements(), (Lines{"ack ack", "retry retry", "dead_letter no", "ack retry"}));
}

TEST_F(Batches, FailWholeIfTheHandlerThrows) {
  send({"a", "b"});
  start_batches({.retry = Retry{.attempts = 1}}, {.size = 2}, [](const Message& message) {
    return message.id() == "a" ? ack(message) : fail(message);
  });
  harness.idle();

  EXPECT_EQ(settlements(), (Lines{"dead_letter a", "dead_letter b"}));
}

TEST_F(Batches, FailWholeIfAPublishOfTheirsIsLostUnnoticed) {
  send({"a", "b"});
  harness.fail(testing::Operation::publish, {.queue = "out"});
  start_batches({}, {.size = 2}, [this](const Message& message) {
    if (message.id() == "b") app().connection().publish_async({.queue = "out"});
    return Outcome::ack();
  });
  harness.idle();

  EXPECT_EQ(settlements(), (Lines{"retry a", "retry b", "ack a", "ack b"}));
}

TEST_F(Batches, AckNothingIfTheOutcomesDoNotMatchTheMessages) {
  send({"a", "b"});
  const BatchDefinition one_short{.batching = {.size = 2},
                                  .run = [](auto) { return std::vector{Outcome::ack()}; }};
  start({.options = {.retry = Retry{.attempts = 1}}, .handlers = {{.batch = one_short}}});
  harness.idle();

  ASSERT_EQ(harness.dead_letters().size(), 2U);
  EXPECT_EQ(harness.dead_letters()[0].error, "the handler returned 1 outcomes for 2 messages");
}

TEST_F(Batches, ThatFailCountOnceTowardsTheCircuitBreaker) {
  const Consumer consumer = start_batches(
      {.circuit_breaker = CircuitBreaker{.failures = 2}}, {.size = 3}, [](const Message& message) {
        return message.id() == "bad" ? Outcome::reject() : Outcome::retry(1h);
      });
  for (const bool open : {false, true}) {
    send({"a", "b", "bad"});
    harness.advance(0s);
    EXPECT_EQ(consumer.status().circuit_open, open);
  }
}

TEST_F(Batches, HoldOneMessageOfEachKey) {
  send({"a1", "a2", "b1", "b2"});
  start_batches({.ordering = Ordering::key}, {.size = 2});
  harness.idle();

  EXPECT_EQ(trace.lines(), (Lines{"a1 b1 @0", "a2 b2 @0"}));
}

TEST_F(Batches, TakeOneSlotEach) {
  options.max_running = 2;
  send({"a", "b", "c", "d", "e", "f"});
  const Consumer consumer = start_batches({.concurrency = 3}, {.size = 2}, ack_when_told());
  await_runs(2);
  EXPECT_EQ(consumer.status().running, 4U);

  go_on = true;
  harness.idle();
  EXPECT_THAT(trace.lines(), UnorderedElementsAre("a b @0", "c d @0", "e f @0"));
}

TEST_F(Batches, ThatHaveNotStartedAreReleasedByADrain) {
  send({"a", "b"});
  start_batches({}, {.size = 3, .wait = 1h});
  harness.advance(1s);

  EXPECT_TRUE(app().drain().get().clean());
  EXPECT_EQ(settlements(), (Lines{"release a", "release b"}));
}

TEST_F(Batches, ThatCouldNeverFillAreRefused) {
  EXPECT_THAT([&] { start_batches({.prefetch = 10}, {.size = 11}); },
              ThrowsMessage<ConfigError>(HasSubstr("no batch could fill")));
}

}  // namespace
}  // namespace ferry
