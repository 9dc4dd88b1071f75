#include <deque>
#include <thread>

#include <gtest/gtest.h>

#include "drivers/sqlite/client.hpp"
#include "drivers/sqlite/lock_sharing.hpp"
#include "rig/scratch.hpp"

namespace ferry::sqlite::test {
namespace {

using namespace std::chrono_literals;

/// How many transactions of 1 ms follow one another from `time` before the lock is left free.
int run_length(LockSharing& sharing, Deadline& time) {
  int transactions = 0;
  do {
    sharing.held(time, time + 1ms);
    time += 1ms;
  } while (++transactions < 1000 && sharing.next_turn() <= time);
  time = sharing.next_turn();
  return transactions;
}

TEST(SqliteLockSharing, ABusyWriterLeavesGapsAndMoreOfThemInCompany) {
  LockSharing sharing;
  auto time = Deadline{} + 1h;
  EXPECT_EQ(run_length(sharing, time), 50);
  EXPECT_EQ(run_length(sharing, time), 50);
  sharing.found_locked(time);
  EXPECT_EQ(run_length(sharing, time), 5);
  time += 1s;
  EXPECT_EQ(run_length(sharing, time), 50);
}

class SqliteSharing : public testing::Test {
 protected:
  rig::ScratchDir folder;
  std::string path = folder.file("ferry.db");
  Client client{{.path = path}};
  Stranger stranger{path};
};

TEST_F(SqliteSharing, WritersThatNeverRestDoNotStarveAnother) {
  const auto flood = [&](const std::stop_token& stop) {
    const Client own({.path = path});
    std::deque<std::future<PublishResult>> under_way;
    while (!stop.stop_requested()) {
      under_way.push_back(own.send({"flood"}));
      if (under_way.size() < 200) continue;
      EXPECT_EQ(under_way.front().get().status, PublishStatus::confirmed);
      under_way.pop_front();
    }
  };
  const std::jthread first(flood);
  const std::jthread second(flood);
  ASSERT_TRUE(rig::eventually([&] { return client->count({.queue = "q"}, after()).ready > 0U; }));

  const auto deadline = after();
  for (int sent = 0; sent < 30; ++sent) {
    ASSERT_EQ(client.send({"quiet"}, deadline).get().status, PublishStatus::confirmed);
  }
}

TEST_F(SqliteSharing, APublishWaitsForTheLockUntilItsDeadline) {
  stranger.run("BEGIN IMMEDIATE");
  auto patient = client.send({"patient"});
  const auto hasty = client.send({"hasty"}, after(50ms)).get();
  EXPECT_EQ(hasty.status, PublishStatus::refused);
  EXPECT_PRED2(says, hasty.error, "stayed locked");

  stranger.run("COMMIT");
  EXPECT_EQ(patient.get().status, PublishStatus::confirmed);
  EXPECT_EQ(client.waiting(), std::vector<std::string>{"patient"});
}

TEST_F(SqliteSharing, AStepFailsAtTheLockTimeoutAndItsMessageComesBack) {
  client.publish({"kept"});
  const Client consumer({.path = path, .lease = 100ms, .lock_timeout = 50ms});
  Inbox inbox(consumer, 1);
  const auto delivery = inbox.next();

  stranger.run("BEGIN IMMEDIATE");
  EXPECT_EQ(inbox.ack(delivery), StepStatus::failed);
  EXPECT_PRED2(says, inbox.wait_for(Link::down), "stays locked");

  stranger.run("COMMIT");
  EXPECT_EQ(inbox.next().message->body, "kept");
  inbox.wait_for(Link::up);
}

TEST_F(SqliteSharing, ClosingEndsByItsDeadlineWhileAnotherHoldsTheLock) {
  client.publish({"held"});
  const Client consumer({.path = path, .lock_timeout = 24h});
  Inbox inbox(consumer);
  const auto delivery = inbox.next();

  stranger.run("BEGIN IMMEDIATE");
  inbox.start({.token = delivery.token});
  auto published = consumer.send({"never stored"}, after(24h));
  inbox->close(after(20ms));
  consumer->close(after(20ms));

  EXPECT_EQ(published.get().status, PublishStatus::refused);
  EXPECT_EQ(stranger.run("COMMIT; SELECT count(*) FROM messages"), "1");
}

TEST_F(SqliteSharing, ConnectingEndsByItsDeadlineAndCanBeTriedAgain) {
  const auto fresh = folder.file("fresh.db");
  Stranger holder(fresh);
  holder.run("BEGIN EXCLUSIVE");
  const auto late = driver({.path = fresh});
  EXPECT_PRED2(says, error_from<BrokerError>([&] { late->connect({}, after(20ms)); }), "locked");
  holder.run("ROLLBACK");
  late->connect({}, after());
  EXPECT_EQ(late->count({.queue = "q"}, after()).ready, 0U);
}

TEST_F(SqliteSharing, AnIdleConsumerNoticesAPublishWithoutTakingTheWriteLock) {
  stranger.run("BEGIN IMMEDIATE");
  // If it asked for the lock at all, it would soon report that it cannot have it.
  const Client consumer({.path = path, .poll_interval = 1ms, .lock_timeout = 1ms});
  Inbox inbox(consumer);
  inbox.wait_for(Link::up);
  EXPECT_EQ(client.send({"blocked"}, after(200ms)).get().status, PublishStatus::refused);
  EXPECT_EQ(inbox.outages(), 0);

  stranger.run("COMMIT");
  client.publish({"noticed"});
  EXPECT_EQ(inbox.next().message->body, "noticed");
}

TEST_F(SqliteSharing, ALeaseThatAnotherHasTakenIsRecalledAndCannotSettle) {
  client.publish({"contested"});
  const Client slow({.path = path, .lease = 100ms});
  Inbox first(slow, 1);
  const auto lost = first.next();
  Inbox second(client);
  const auto taken = second.next();
  EXPECT_EQ(taken.redeliveries, 1U);

  first->extend({&lost.token, 1});
  EXPECT_TRUE(rig::eventually([&] { return first.recalled(lost.token); }));
  EXPECT_EQ(first.ack(lost), StepStatus::stale);
  EXPECT_EQ(second.ack(taken), StepStatus::done);
}

TEST_F(SqliteSharing, AReplyQueueIsRenewedAndMadeAgainEvenWhileNothingIsFetched) {
  const Client caller({.path = path, .lease = 100ms});
  Inbox inbox(caller, {.queue = "ferry-reply-1", .dead_letters = DeadLetters::off()});
  inbox->set_fetching(false);
  const auto reply_queues = [&] { return stranger.run("SELECT count(*) FROM reply_queues"); };
  for (int round = 0; round < 3; ++round) {
    stranger.run("DELETE FROM reply_queues");
    ASSERT_TRUE(rig::eventually([&] { return reply_queues() == "1"; }));
  }
  inbox->close(after());
  EXPECT_EQ(reply_queues(), "0");
}

TEST_F(SqliteSharing, APublishCallbackMayDropTheLastOwnerOfItsDriver) {
  auto owner = driver({.path = path});
  owner->connect({}, after());
  const std::weak_ptr<Driver> watched = owner;
  const auto dropped = std::make_shared<std::promise<void>>();

  stranger.run("BEGIN IMMEDIATE");
  owner->publish({{.queue = "q"}}, after(), [owner, dropped](const auto&) mutable {
    owner.reset();
    dropped->set_value();
  });
  owner.reset();
  stranger.run("COMMIT");
  dropped->get_future().wait();
  EXPECT_TRUE(watched.expired());
}

}  // namespace
}  // namespace ferry::sqlite::test
