#include <gmock/gmock.h>

#include "engine/fixture.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using RateLimits = EngineTest;
using Health = EngineTest;

Lines numbered(int count) {
  Lines ids;
  ids.reserve(count);
  for (int n = 0; n < count; ++n) ids.push_back("m" + std::to_string(n));
  return ids;
}

TEST_F(RateLimits, SpaceTheStartsEvenlyAfterTheBurst) {
  send(numbered(6));
  Trace times;
  start({.concurrency = 4, .rate_limit = RateLimit{.count = 10, .burst = 3}}, [&](const Message&) {
    times.add(std::to_string(harness.elapsed().count()));
    return Outcome::ack();
  });
  harness.idle();

  EXPECT_EQ(times.lines(), (Lines{"0", "0", "0", "100", "200", "300"}));
  EXPECT_EQ(app().status().at(0).acked, 6U);
}

TEST_F(RateLimits, DoNotWaitForAHandlerThatIsStillRunning) {
  send({"a", "b"});
  start({.concurrency = 2, .rate_limit = RateLimit{.count = 1}}, ack_when_told());
  await_runs(1);
  harness.skip(1s);
  await_runs(2);
  go_on = true;
}

TEST_F(RateLimits, HoldUpNoDrain) {
  send(numbered(5));
  start({.rate_limit = RateLimit{.per = 1h}}, ack);
  harness.advance(0s);

  EXPECT_TRUE(app().drain().get().clean());
  EXPECT_EQ(trace.lines(), Lines{"m0#1"});
  EXPECT_EQ(harness.pending("q").size(), 4U);
}

TEST_F(RateLimits, ThatAllowNothingAreRefused) {
  EXPECT_THAT([&] { start({.rate_limit = RateLimit{.count = 0}}, ack); },
              ThrowsMessage<ConfigError>(HasSubstr("rate limit")));
}

class Breakers : public EngineTest {
 protected:
  Consumer start_with(Ordering ordering, Handle handle) {
    return start({.ordering = ordering,
                  .retry = Retry{.attempts = 2},
                  .circuit_breaker = CircuitBreaker{.failures = 3, .pause = 1min}},
                 std::move(handle));
  }
};

TEST_F(Breakers, KeepABacklogOutOfTheDeadLettersThroughALongOutage) {
  send(numbered(100));
  const Consumer consumer = start_with(Ordering::none, [this](const Message& message) {
    return go_on ? Outcome::ack() : fail(message);
  });
  harness.advance(10min + 1s);

  EXPECT_EQ(trace.lines().size(), 3U + 10U) << "three trip it, then one is tried each minute";
  EXPECT_TRUE(consumer.status().circuit_open);
  EXPECT_TRUE(consumer.status().healthy());
  EXPECT_EQ(consumer.status().in_flight, 0U) << "other consumers may have better luck";

  go_on = true;
  harness.idle();
  EXPECT_EQ(consumer.status().acked, 100U);
  EXPECT_FALSE(consumer.status().circuit_open);
  EXPECT_TRUE(harness.dead_letters().empty());
}

TEST_F(Breakers, AreNotKeptOpenByBadMessagesWhileThereAreGoodOnes) {
  send({"x", "y", "z", "w", "good"});
  const Consumer consumer = start_with(Ordering::key, [](const Message& message) {
    return message.id() == "good" ? Outcome::ack() : fail(message);
  });
  harness.wait_for([&] { return consumer.status().acked == 1; });
  EXPECT_LE(harness.elapsed(), 5min);
}

TEST_F(Breakers, CountOnlyRetryableFailuresInARow) {
  send({"fail1", "fail2", "ok", "fail3", "reject1", "reject2", "fail4"});
  const Consumer consumer = start_with(Ordering::none, [](const Message& message) {
    if (message.id().starts_with("reject")) return Outcome::reject();
    return message.id() == "ok" ? Outcome::ack() : Outcome::retry(1h);
  });
  harness.advance(0s);

  EXPECT_EQ(trace.lines().size(), 7U);
  EXPECT_FALSE(consumer.status().circuit_open);
}

TEST_F(Health, ShowsAHandlerThatOutlastsItsTimeoutByTheStatedTime) {
  send({"a"});
  const Consumer consumer = start({.timeout = 10s, .stuck_after = 1min}, ack_when_told());
  await_runs(1);

  harness.skip(69s);
  EXPECT_TRUE(consumer.status().healthy());
  harness.skip(1s);
  EXPECT_EQ(consumer.status().stuck, 1U);
  EXPECT_FALSE(consumer.status().healthy());

  go_on = true;
  harness.idle();
  EXPECT_TRUE(consumer.status().healthy());
}

}  // namespace
}  // namespace ferry
