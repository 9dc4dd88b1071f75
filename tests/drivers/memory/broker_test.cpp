// What the conformance suite cannot reach: the harness's view of groups, and odd passes.

#include <gtest/gtest.h>

#include <ferry/app.hpp>
#include <ferry/drivers/memory.hpp>
#include <ferry/testing/harness.hpp>

namespace ferry {
namespace {

using namespace std::chrono_literals;
using testing::Harness;
using testing::Operation;

TEST(HarnessTopics, TellsGroupsApart) {
  const Harness harness;
  const Outgoing event{.queue = "orders", .message = {.id = "o-1"}, .topic = true};
  EXPECT_THROW(harness.send(event), PublishRefused);

  App app{harness.broker(), {.log = {.level = LogLevel::off}}};
  const auto decide = [](const Message& message) {
    return message.options().group == "billing" ? Outcome::reject() : Outcome::ack();
  };
  for (const char* group : {"billing", "audit"}) {
    app.consume({"orders", {.topic = true, .group = group}, {{.run = decide}}});
  }
  app.start();
  app.connection().declare("orders", {.topic = true, .group = "asleep"});
  harness.fail(Operation::ack, {.group = "audit"});
  harness.send(event);
  harness.idle();

  EXPECT_EQ(harness.settlements("orders").size(), 2U);
  EXPECT_EQ(harness.settlements("orders", "audit").at(0).operation, Operation::ack);
  EXPECT_EQ(app.status().at(1).lost_settlements, 1U);
  EXPECT_EQ(harness.dead_letters("orders", "billing").size(), 1U);
  EXPECT_TRUE(harness.dead_letters("orders", "audit").empty());
  EXPECT_EQ(harness.pending("orders", "asleep").at(0).id, "o-1");
  EXPECT_TRUE(harness.pending("orders").empty());
}

TEST(MemoryBroker, AFullGroupRefusesTheMessageForAll) {
  const auto connection = connect(memory::Broker({.max_queue_length = 1}).driver());
  const ConsumerOptions empty{.topic = true, .group = "empty"};
  connection.declare("orders", {.topic = true, .group = "full"});
  connection.publish({.queue = "orders", .topic = true});
  connection.declare("orders", empty);
  EXPECT_THROW(connection.publish({.queue = "orders", .topic = true}), PublishRefused);
  EXPECT_EQ(connection.count("orders", empty).ready, 0U);
}

TEST(MemoryBroker, APassShowsAndRemovesDelayedMessagesThoughSomeComeDue) {
  const Harness harness;
  harness.send("q", {.id = "ready"});
  harness.send("q", {.id = "soon"}, 1s);
  harness.send("q", {.id = "kept"}, 2s);
  harness.send("q", {.id = "later"}, 1h);
  const auto cursor = harness.broker().open()->scan("q", 1s);
  harness.advance(1min);

  std::string shown;
  for (const Envelope& message : cursor->next(10)) shown += message.id + ' ';
  EXPECT_EQ(shown, "ready soon kept later ");
  cursor->remove(std::vector<std::size_t>{0, 1, 3});
  EXPECT_TRUE(cursor->next(10).empty());
  ASSERT_EQ(harness.pending("q").size(), 1U);
  EXPECT_EQ(harness.pending("q").front().id, "kept");
}

TEST(MemoryBroker, APassThinsAHundredThousandMessages) {
  const auto driver = memory::Broker().driver();
  driver->publish({100'000, Outgoing{.queue = "q"}}, Deadline::max(), [](const auto&) {});
  std::vector<std::size_t> odd;
  for (std::size_t place = 1; place < 1000; place += 2) odd.push_back(place);
  const auto cursor = driver->scan("q", 1s);
  while (!cursor->next(1000).empty()) cursor->remove(odd);
  EXPECT_EQ(driver->count({.queue = "q"}, Deadline::max()).ready, 50'000U);
}

}  // namespace
}  // namespace ferry
