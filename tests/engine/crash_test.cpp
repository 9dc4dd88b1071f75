// Crashes are staged here: an app is dropped with its handler still running. tests/crash_loop
// kills real processes.

#include <list>
#include <map>

#include <ferry/driver.hpp>

#include "engine/fixture.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;

class Crashes : public EngineTest {
 protected:
  ~Crashes() override { over_ = true; }

  /// Starts an app, and returns once it is idle or has crashed. The message "bomb" crashes it.
  bool survives(ConsumerDefinition definition = {}) {
    const int before = crashes_;
    App& life = lives_.emplace_back(harness.broker(), options);
    definition.queue = "q";
    definition.handlers = {{.run = [this](const Message& message) {
      trace.add(message.id());
      if (message.id() == "bomb") crash();
      return Outcome::ack();
    }}};
    life.consume(std::move(definition));
    life.start();
    EXPECT_TRUE(rig::eventually([&] {
      return crashes_ > before || (harness.pending("q").empty() && life.status()[0].in_flight == 0);
    }));
    life.drain(0s).wait();
    return crashes_ == before;
  }

  void crash() {
    ++crashes_;
    EXPECT_TRUE(rig::eventually([this] { return over_.load(); }));
  }

  int crashes_until_peace(const ConsumerDefinition& definition = {}) {
    while (crashes_ < 10 && !survives(definition)) {
    }
    return crashes_;
  }

  /// Makes suspects of what `queue` holds, with no handler run.
  void drop_three_times(const std::string& queue) const {
    struct Dropper final : Receiver {
      void deliver(std::span<Delivery> /*deliveries*/) override {}
      void settled(std::span<const StepResult> /*results*/) override {}
      void recall(const std::function<bool(Token)>& /*wanted*/) override {}
      void link_changed(Link /*link*/, std::string_view /*cause*/) override {}
    } dropper;
    for (int n = 0; n < 3; ++n) {
      harness.broker()
          .open()
          ->subscribe({.queue = queue}, dropper, Deadline::max())
          ->set_fetching(true);
    }
  }

  Handle counting_company() {
    return [this](const Message&) {
      if (++running_ > 1) trace.add("in company");
      EXPECT_TRUE(rig::eventually([this] { return go_on.load(); }));
      --running_;
      return Outcome::ack();
    };
  }

 private:
  std::atomic<int> crashes_ = 0;
  std::atomic<int> running_ = 0;
  std::atomic<bool> over_ = false;
  std::list<App> lives_;
};

TEST_F(Crashes, ConvictTheCulpritAndNoneOfItsNeighbours) {
  send({"a", "bomb", "c", "d"});
  Lines failures;
  const auto on_error = [&](const Failure& failure, const Message&) {
    failures.emplace_back(to_string(failure.reason));
    return Disposal::dead_letter;
  };

  EXPECT_EQ(crashes_until_peace({.options = {.retry = Retry{.attempts = 1}}, .on_error = on_error}),
            5);
  Lines ends = settlements();
  std::erase_if(ends, [](const std::string& line) { return line.starts_with("release"); });
  EXPECT_EQ(ends, (Lines{"ack a", "dead_letter bomb", "ack c", "ack d"}));
  EXPECT_EQ(failures, Lines{"crash-loop"});
  EXPECT_EQ(harness.dead_letters().at(0).error,
            "the process ended 2 times while it handled this message alone");
}

TEST_F(Crashes, OfTheErrorHandlerTooEndInADeadLetter) {
  send({"bomb"});
  const auto on_error = [&](const Failure&, const Message&) {
    crash();
    return Disposal::ack;
  };

  EXPECT_EQ(crashes_until_peace({.options = {.crash_limit = 1}, .on_error = on_error}), 5);
  EXPECT_EQ(harness.dead_letters().at(0).reason, "crash-loop");
}

TEST_F(Crashes, DoNotBeginAgainWhileTheDeadLetterIsRefused) {
  send({"bomb"});
  for (int life = 0; life < 5; ++life) ASSERT_FALSE(survives());
  harness.fail(testing::Operation::dead_letter, {.times = 3});
  options.requeue_delay = 1ms;
  const Consumer consumer = start({}, ack);
  ASSERT_TRUE(rig::eventually([&] {
    harness.skip(1ms);  // The crashed handlers still run, so the harness is never idle.
    return consumer.status().acked + consumer.status().dead_lettered > 0;
  }));
  EXPECT_EQ(trace.lines(), Lines(5, "bomb"));
  EXPECT_EQ(consumer.status().released, 0U);
  ASSERT_EQ(harness.dead_letters().size(), 1U);
  EXPECT_EQ(harness.dead_letters()[0].error,
            "the process ended 2 times while it handled this message alone");
}

TEST_F(Crashes, ConvictNothingIfTheLimitIsZero) {
  send({"bomb"});
  EXPECT_EQ(crashes_until_peace({.options = {.crash_limit = 0}}), 10);
}

TEST_F(Crashes, SuspectsTakeTurnsAcrossAllOfAnAppsConsumers) {
  for (const char* queue : {"q", "q", "other", "other"}) harness.send(queue, {});
  drop_three_times("q");
  drop_three_times("other");
  app().consume(
      {.queue = "other", .options = {.concurrency = 2}, .handlers = {{.run = counting_company()}}});
  start({.options = {.concurrency = 2}, .handlers = {{.run = counting_company()}}});
  ASSERT_TRUE(rig::eventually([&] {
    const auto both = app().status();
    return both[0].in_flight + both[1].in_flight == 4 && both[0].running + both[1].running > 0;
  }));
  go_on = true;
  harness.idle();

  EXPECT_EQ(trace.lines(), Lines{});
  EXPECT_EQ(harness.settlements().size(), 4U);
}

TEST_F(Crashes, AreNotSuspectedOfWhatThisProcessGaveBack) {
  send({"a", "b"});
  std::map<std::string, std::atomic<int>> runs;
  runs["a"] = runs["b"] = 0;
  std::atomic<int> together = 0;
  start({.concurrency = 2}, [&](const Message& message) {
    if (++runs.at(message.id()) < 6) return Outcome::release();
    ++together;
    EXPECT_TRUE(rig::eventually([&] { return together == 2; }));
    return Outcome::ack();
  });
  harness.idle();

  EXPECT_EQ(app().status().at(0).acked, 2U);
}

}  // namespace
}  // namespace ferry
