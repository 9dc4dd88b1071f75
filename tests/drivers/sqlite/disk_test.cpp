#include "drivers/sqlite/disk.hpp"

#include <filesystem>
#include <numeric>
#include <thread>

#include <gtest/gtest.h>

#include "drivers/sqlite/client.hpp"
#include "rig/scratch.hpp"

namespace ferry::sqlite::test {
namespace {

using namespace std::chrono_literals;
using Bodies = std::vector<std::string>;

constexpr std::int64_t mebibyte = 1 << 20;

class SqliteDisk : public testing::Test {
 protected:
  /// Leaves the writer inside a commit, so that what comes next has to wait for the one after.
  std::future<PublishResult> hold_writer_in_a_sync(Deadline deadline = after()) {
    const int before = disk.syncs_begun;
    disk.syncs_hang = true;
    auto result = client.send({"held"}, deadline);
    EXPECT_TRUE(rig::eventually([&] { return disk.syncs_begun > before; }));
    return result;
  }

  rig::ScratchDir folder;
  std::string path = folder.file("ferry.db");
  Disk disk;
  Client client{{.path = path}};
};

TEST_F(SqliteDisk, NothingIsConfirmedBeforeItIsSynced) {
  auto published = hold_writer_in_a_sync();
  EXPECT_EQ(published.wait_for(0s), std::future_status::timeout);
  disk.syncs_hang = false;
  EXPECT_EQ(published.get().status, PublishStatus::confirmed);
  EXPECT_FALSE(disk.unsynced);

  Inbox inbox(client);
  const auto delivery = inbox.next();
  const int before = disk.syncs_begun;
  EXPECT_EQ(inbox.ack(delivery), StepStatus::done);
  EXPECT_GT(disk.syncs_begun, before);
  EXPECT_FALSE(disk.unsynced);
}

TEST_F(SqliteDisk, WaitingPublishesStepsRenewalsAndTheNextClaimShareOneSync) {
  client.publish({"acked", "renewed"});
  Inbox inbox(client, 2);
  const auto acked = inbox.next();
  const auto renewed = inbox.next();
  hold_writer_in_a_sync();
  const int before = disk.syncs_begun;

  std::vector<std::future<PublishResult>> publishes(50);
  for (auto& publish : publishes) publish = client.send({"more"});
  auto ack = inbox.start({.token = acked.token});
  inbox->extend({&renewed.token, 1});
  disk.syncs_hang = false;

  for (auto& publish : publishes) EXPECT_EQ(publish.get().status, PublishStatus::confirmed);
  EXPECT_EQ(ack.get().status, StepStatus::done);
  EXPECT_EQ(inbox.next().message->body, "held");
  EXPECT_EQ(disk.syncs_begun, before + 1);
}

TEST_F(SqliteDisk, AFullDiskRefusesThePublishAndLosesNothing) {
  client.publish({"before"});
  disk.capacity = 0;
  const auto result = client.send({"refused"}).get();
  EXPECT_EQ(result.status, PublishStatus::refused);
  EXPECT_PRED2(says, result.error, "disk is full");

  Inbox inbox(client);
  EXPECT_PRED2(says, inbox.wait_for(Link::down), "disk is full");
  disk.capacity = 100 * mebibyte;
  inbox.wait_for(Link::up);
  EXPECT_EQ(inbox.ack(inbox.next()), StepStatus::done);
  client.publish({"after"});
  EXPECT_EQ(inbox.next().message->body, "after");
}

TEST_F(SqliteDisk, ACopyThatDoesNotFitLeavesItsOriginalHeld) {
  client.publish({"original"});
  Inbox inbox(client);
  const auto delivery = inbox.next();
  const Step bury{
      .token = delivery.token, .action = Action::copy_to_dead_letter, .copy = delivery.message};

  disk.capacity = 0;
  EXPECT_EQ(inbox.start(bury).get().status, StepStatus::failed);
  EXPECT_EQ(client->count({.queue = "q"}, after()).in_flight, 1U);
  EXPECT_EQ(client->count({.queue = "q.dlq"}, after()).ready, 0U);

  disk.capacity = 100 * mebibyte;
  EXPECT_EQ(inbox.start(bury).get().status, StepStatus::done);
  EXPECT_EQ(client->count({.queue = "q"}, after()).in_flight, 0U);
  EXPECT_EQ(client->count({.queue = "q.dlq"}, after()).ready, 1U);
}

TEST_F(SqliteDisk, APublishThatDoesNotFitFailsNothingElseInItsTransaction) {
  client.publish({"acked"});
  Inbox inbox(client, 1);
  const auto delivery = inbox.next();
  inbox->set_fetching(false);
  disk.capacity = disk.longest_log + mebibyte;
  hold_writer_in_a_sync();

  auto large = client.send({std::string(2 * mebibyte, 'x')});
  auto small = client.send({"small"});
  auto ack = inbox.start({.token = delivery.token});
  disk.syncs_hang = false;

  EXPECT_EQ(large.get().status, PublishStatus::refused);
  EXPECT_EQ(small.get().status, PublishStatus::confirmed);
  EXPECT_EQ(ack.get().status, StepStatus::done);
  EXPECT_EQ(client.waiting(), (Bodies{"held", "small"}));
}

TEST_F(SqliteDisk, AFailedSyncLeavesTheOutcomeUnknown) {
  disk.syncs_fail = true;
  const auto result = client.send({"maybe"}).get();
  EXPECT_EQ(result.status, PublishStatus::unknown);
  EXPECT_PRED2(says, result.error, "disk error");
  disk.syncs_fail = false;
  client.publish({"recovered"});
}

TEST_F(SqliteDisk, AStuckDiskHoldsUpNeitherAnswersNorClose) {
  auto being_written = hold_writer_in_a_sync();
  EXPECT_EQ(client.send({"late"}, after(20ms)).get().status, PublishStatus::refused);
  auto queued = client.send({"queued"});

  client->close(after(20ms));
  ASSERT_EQ(being_written.wait_for(0s), std::future_status::ready);
  EXPECT_EQ(being_written.get().status, PublishStatus::unknown);
  EXPECT_EQ(queued.get().status, PublishStatus::refused);
}

TEST_F(SqliteDisk, AStuckDiskShowsAsAnOutageUntilItAnswers) {
  const Client consumer({.path = path, .lock_timeout = 1ms});
  Inbox inbox(consumer);
  inbox->set_fetching(false);
  inbox.wait_for(Link::up);
  disk.syncs_hang = true;
  consumer.send({"stuck"});
  EXPECT_PRED2(says, inbox.wait_for(Link::down), "does not respond");
  disk.syncs_hang = false;
  inbox.wait_for(Link::up);
}

TEST_F(SqliteDisk, APassRemovesAHundredThousandMessagesAndKeepsTheLogSmall) {
  for (int batch = 0; batch < 100; ++batch) client.publish(Bodies(1000, std::string(200, 'x')));
  std::vector<std::size_t> places;
  std::size_t removed = 0;
  const auto cursor = client->scan("q", rig::patience);
  while (const auto shown = cursor->next(1000).size()) {
    places.resize(shown);
    std::iota(places.begin(), places.end(), 0);
    cursor->remove(places);
    removed += shown;
  }
  EXPECT_EQ(removed, 100'000U);
  EXPECT_EQ(client.waiting(), Bodies{});
  EXPECT_LT(disk.longest_log, 16 * mebibyte);
}

TEST_F(SqliteDisk, ClosingGivesBackWhatWasClaimedAndNeverDelivered) {
  client.publish({"claimed"});
  const int before = disk.syncs_begun;
  disk.syncs_hang = true;
  Inbox inbox(client);
  ASSERT_TRUE(rig::eventually([&] { return disk.syncs_begun > before; }));

  inbox->close(after(0ms));
  disk.syncs_hang = false;
  client->close(after());
  EXPECT_EQ(Stranger(path).run("SELECT count(*) FROM messages WHERE lease IS NULL"), "1");
}

TEST_F(SqliteDisk, TheFileAndItsLogStaySmallUnderSeveralBusyWriters) {
  constexpr int rounds = 200;
  const std::string body(mebibyte / 8, 'x');
  const auto churn = [&] {
    const Client own({.path = path, .lease = 1h});
    for (int round = 0; round < rounds; ++round) {
      own.publish({body});
      Inbox inbox(own, 1);
      const auto delivery = inbox.next();
      inbox->set_fetching(false);
      EXPECT_EQ(inbox.ack(delivery), StepStatus::done);
    }
  };
  {
    const std::jthread first(churn);
    const std::jthread second(churn);
    const std::jthread third(churn);
  }
  EXPECT_LT(disk.longest_log, 24 * mebibyte);  // Of 75 MiB published.
  EXPECT_LT(std::filesystem::file_size(path), 2 * mebibyte);
}

TEST_F(SqliteDisk, SpaceIsGivenBackOnceABacklogIsGone) {
  const Bodies backlog(40, std::string(mebibyte, 'x'));
  client.publish(backlog);
  Inbox inbox(client);
  for (std::size_t done = 0; done < backlog.size(); ++done) inbox.ack(inbox.next());

  const auto on_disk = [&] {
    return std::filesystem::file_size(path) + std::filesystem::file_size(path + "-wal");
  };
  EXPECT_TRUE(rig::eventually([&] { return on_disk() <= 17 * mebibyte; })) << on_disk();
}

TEST_F(SqliteDisk, ASlowBrowserDoesNotKeepTheLogFromBeingReused) {
  client.publish({"first"});
  int visits = 0;
  client->browse("q", rig::patience, [&](const Envelope&) {
    for (int sent = 0; sent < 16; ++sent) client.publish({std::string(mebibyte, 'x')});
    return ++visits < 2;
  });
  EXPECT_EQ(visits, 1) << "what is published meanwhile is not shown";
  EXPECT_LT(disk.longest_log, 8 * mebibyte);
}

}  // namespace
}  // namespace ferry::sqlite::test
