#include <random>

#include <libpq-fe.h>

#include <ferry/sql/postgres.hpp>

#include "outbox/fixture.hpp"
#include "outbox/store.hpp"
#include "rig/broker.hpp"
#include "rig/proxy.hpp"

namespace ferry::outbox {

std::string new_database(const rig::ScratchDir& /*folder*/) {
  return new_schema(rig::require_broker("postgres").url(), rig::unique_name("test"));
}

namespace {

using namespace std::string_literals;

TEST_F(Outbox, JoinsTheTransactionOfTheApplicationsOwnConnection) {
  const std::unique_ptr<PGconn, decltype(&PQfinish)> own(PQconnectdb(place.c_str()), PQfinish);
  for (const char* end : {"ROLLBACK", "COMMIT"}) {
    PQclear(PQexec(own.get(), "BEGIN"));
    outbox::publish(sql::postgres(own.get()), message(end));
    PQclear(PQexec(own.get(), end));
  }
  const auto relay = start_relay();
  ASSERT_TRUE(drains_to(0));
  EXPECT_THAT(broker->ids(), ElementsAre("COMMIT"));
}

TEST_F(Outbox, SendsARowThatIsCommittedAfterLaterOnesWereSent) {
  const auto relay = start_relay();
  sql::Transaction slow(open());
  outbox::publish(slow, message("written first"));
  commit({message("committed first")});
  ASSERT_TRUE(drains_to(0));
  slow.commit();
  ASSERT_TRUE(drains_to(0));
  EXPECT_THAT(broker->ids(), ElementsAre("committed first", "written first"));
}

TEST_F(Outbox, SendsExactlyWhatInterleavedWritersCommit) {
  const auto relay = start_relay();
  const std::array connections{open(), open(), open(), open(), open()};
  std::array<std::optional<sql::Transaction>, 5> transactions;
  std::array<std::vector<std::string>, 5> written;
  std::vector<std::string> committed;
  std::mt19937 random(21);
  for (int step = 0; step < 1000; ++step) {
    const auto writer = random() % connections.size();
    auto& transaction = transactions.at(writer);
    if (!transaction) transaction.emplace(connections.at(writer));
    written.at(writer).push_back(outbox::publish(*transaction, message("", "key")));
    const auto roll = random() % 8;
    if (roll < 2) {
      transaction->commit();
      std::ranges::copy(written.at(writer), std::back_inserter(committed));
    }
    if (roll < 3) {
      transaction.reset();
      written.at(writer).clear();
    }
  }
  ASSERT_TRUE(drains_to(0));
  auto sent = broker->ids();
  std::ranges::sort(sent);
  std::ranges::sort(committed);
  EXPECT_EQ(sent, committed);
}

TEST_F(Outbox, DoesNotTakeTheRollbackOfADoomedTransactionForACommit) {
  sql::Transaction transaction(db);
  outbox::publish(transaction, message("a"));
  EXPECT_THROW(transaction.execute("SELECT 1 / 0"), sql::DatabaseError);
  EXPECT_THROW(transaction.commit(), sql::DatabaseError);
  EXPECT_EQ(backlog(db).rows, 0);
}

TEST_F(Outbox, ConnectsAgainButNeverWithinATransaction) {
  rig::Proxy proxy(place);
  const auto through_proxy = sql::postgres(proxy.url());
  through_proxy.execute("BEGIN");
  proxy.cut();
  for (int n = 0; n < 3; ++n) {
    EXPECT_THROW(through_proxy.execute("DELETE FROM ferry_versions"), sql::DatabaseError);
  }
  through_proxy.execute("ROLLBACK");
  EXPECT_EQ(through_proxy.execute("SELECT * FROM ferry_versions").size(), 2U);
}

TEST_F(Outbox, ConnectsAgainIfItIsTheRollbackThatFindsTheConnectionLost) {
  rig::Proxy proxy(place);
  const auto through_proxy = sql::postgres(proxy.url());
  {
    const sql::Transaction abandoned(through_proxy);
    proxy.cut();
  }
  EXPECT_NO_THROW(sql::Transaction(through_proxy).commit());
}

TEST_F(Outbox, TheServerEndsTheTransactionOfARelayThatHasVanished) {
  const sql::Transaction transaction = Store(db).begin(7s);
  EXPECT_EQ(db.execute("SHOW idle_in_transaction_session_timeout").at(0).cells.at(0), "7s");
}

TEST_F(Outbox, TheRelayAndAnIdleConnectionOutliveARestartOfTheServer) {
  const auto relay = start_relay();
  rig::Broker server("postgres");
  server.stop();
  EXPECT_TRUE(rig::eventually([&] { return !relay.status().error.empty(); }));
  server.start();
  commit({message("a")});
  ASSERT_TRUE(drains_to(0));
  EXPECT_THAT(broker->ids(), ElementsAre("a"));
}

TEST_F(Outbox, GivesUpOnASilentServer) {
  rig::Proxy proxy(place);
  const auto impatient = sql::postgres(proxy.url(), 100ms);
  options.stop_timeout = 100ms;
  std::optional<Relay> relay(
      std::in_place, [&] { return sql::postgres(proxy.url(), 1h); }, connection, options);
  ASSERT_TRUE(rig::eventually([&] { return relay->status().leading; }));
  proxy.stall();
  EXPECT_THAT([&] { impatient.execute("SELECT 1"); },
              ThrowsMessage<sql::DatabaseError>(HasSubstr("no answer in 100ms")));
  EXPECT_FALSE(relay->stop());
  relay.reset();  // This would hang, had its statement not been interrupted.
}

TEST_F(Outbox, KeepsPasswordsAndRowsOutOfErrors) {
  const auto discreet = ::testing::Not(HasSubstr("hunter2"));
  EXPECT_THAT([] { sql::postgres("postgresql://me:hunter2@[::1/db"); },
              ThrowsMessage<ConfigError>(discreet));
  EXPECT_THAT([&] { sql::postgres(place + "&password=hunter2"); },
              ThrowsMessage<sql::DatabaseError>(AllOf(discreet, HasSubstr("authentication"))));
  EXPECT_THAT([&] { db.execute("INSERT INTO ferry_versions VALUES ($1, NULL)", "hunter2"); },
              ThrowsMessage<sql::DatabaseError>(discreet));
  EXPECT_THAT([&] { db.execute("SELECT $1", "cut\0here"s); },
              ThrowsMessage<sql::DatabaseError>(HasSubstr("NUL")));
}

}  // namespace
}  // namespace ferry::outbox
