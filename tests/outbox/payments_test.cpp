// Payments go through the outbox, a broker and the inbox, while relays and workers are killed.

#include <algorithm>
#include <iostream>
#include <list>
#include <map>
#include <random>

#include <gtest/gtest.h>

#include <ferry/drivers/sqlite.hpp>
#include <ferry/inbox.hpp>
#include <ferry/outbox.hpp>

#include "outbox/databases.hpp"
#include "rig/broker.hpp"
#include "rig/process.hpp"
#include "rig/scratch.hpp"

namespace ferry::outbox {
namespace {

constexpr int rounds = 10;
constexpr int payments_in_round = 1000;
constexpr int payments_in_transaction = 50;
constexpr int accounts = 100;

class Payments : public testing::Test {
 protected:
  /// Each account's cents, and its number of payments.
  using Balances = std::map<std::string, std::pair<std::int64_t, std::int64_t>>;

  void run(const std::string& shop_place, const std::string& bank_place) {
    shop_place_ = shop_place;
    bank_place_ = bank_place;
    const auto shop = open_database(shop_place);
    const auto bank = open_database(bank_place);
    outbox::create_tables(shop);
    open_accounts(bank);
    const auto broker = connect(sqlite::driver({.path = folder.file("queues.db")}));
    for (int n = 0; n < 2; ++n) {
      start("relay");
      start("worker");
    }

    const auto applied = [&] {
      return bank.execute("SELECT sum(payments) FROM accounts")[0].integer(0);
    };
    for (int round = 0; round < rounds; ++round) {
      write_round(shop);
      const int unsent = below(payments_in_round);
      ASSERT_TRUE(await([&] { return backlog(shop).rows <= unsent && leader() != relays_.end(); }));
      kill_leader();
      for (int half = 2 * round; half < 2 * round + 2; ++half) {
        const int point = half * payments_in_round / 2 + below(payments_in_round / 2);
        ASSERT_TRUE(await([&] { return applied() >= point; }));
        kill_worker();
      }
    }
    ASSERT_TRUE(await([&] {
      if (backlog(shop).rows > 0) return false;
      const auto counts = broker.count("payments");
      return counts.ready.value() + counts.in_flight.value_or(0) + counts.delayed.value_or(0) == 0;
    }));

    for (const auto& worker : workers_) count_repeats(worker);
    std::cout << applied() << " payments applied, " << relay_kills_ << " relays and "
              << worker_kills_ << " workers killed, " << repeats_ << " repeats skipped\n";
    EXPECT_EQ(applied(), rounds * payments_in_round);
    EXPECT_EQ(balances(bank), expected_);
    EXPECT_EQ(broker.count("payments.dlq").ready, 0U);
    EXPECT_GT(repeats_, 0) << "no kill put the inbox to the test";
  }

  rig::ScratchDir folder;

 private:
  using Processes = std::list<rig::Process>;

  int below(int limit) { return static_cast<int>(random_() % limit); }

  static void open_accounts(const sql::Database& bank) {
    sql::Transaction transaction(bank);
    inbox::create_tables(transaction);
    transaction.execute("CREATE TABLE accounts (id TEXT PRIMARY KEY, cents INT, payments INT)");
    for (int n = 0; n < accounts; ++n) {
      transaction.execute("INSERT INTO accounts VALUES ($1, 0, 0)", std::to_string(n));
    }
    transaction.commit();
  }

  static Balances balances(const sql::Database& bank) {
    Balances found;
    for (const auto& row : bank.execute("SELECT id, cents, payments FROM accounts")) {
      found[row.text(0)] = {row.integer(1), row.integer(2)};
    }
    return found;
  }

  /// Commits a round's payments, among others that are rolled back.
  void write_round(const sql::Database& shop) {
    for (int written = 0; written < payments_in_round;) {
      const bool commits = below(10) != 0;
      sql::Transaction transaction(shop);
      for (int n = 0; n < payments_in_transaction; ++n) {
        const auto account = std::to_string(below(accounts));
        const int cents = 1 + below(100'000);
        outbox::publish(transaction, {"payments", {.key = account, .body = std::to_string(cents)}});
        if (!commits) continue;
        expected_[account].first += cents;
        ++expected_[account].second;
        ++written;
      }
      if (commits) transaction.commit();
    }
  }

  void start(const std::string& role) {
    const bool relay = role == "relay";
    (relay ? relays_ : workers_)
        .emplace_back(std::vector<std::string>{
            PAYMENTS_PROCESS, role, relay ? shop_place_ : bank_place_, folder.file("queues.db")});
  }

  Processes::iterator leader() {
    return std::ranges::find_if(relays_, [](const rig::Process& relay) {
      return relay.err().find("relay leads") != std::string::npos;
    });
  }

  void kill_leader() {
    relays_.erase(leader());  // A process that goes is sent SIGKILL.
    ++relay_kills_;
    start("relay");
  }

  void kill_worker() {
    const auto victim = std::next(workers_.begin(), below(2));
    victim->signal(SIGKILL);
    EXPECT_EQ(victim->wait(), 128 + SIGKILL) << victim->err();
    count_repeats(*victim);
    workers_.erase(victim);
    ++worker_kills_;
    start("worker");
  }

  void count_repeats(const rig::Process& worker) {
    repeats_ += std::ranges::count(worker.out(), '\n');
  }

  testing::AssertionResult await(const std::function<bool()>& condition) const {
    auto result = testing::AssertionResult(rig::eventually(condition, std::chrono::minutes(3)));
    for (const auto* processes : {&relays_, &workers_}) {
      for (const auto& process : *processes) {
        if (!process.running()) return testing::AssertionFailure() << "ended: " << process.err();
        result << process.err();
      }
    }
    return result;
  }

  std::mt19937 random_{6};
  std::string shop_place_;
  std::string bank_place_;
  Balances expected_;
  Processes relays_;
  Processes workers_;
  int relay_kills_ = 0;
  int worker_kills_ = 0;
  std::int64_t repeats_ = 0;
};

TEST_F(Payments, ChangeTheBalancesExactlyOnceOnSqlite) {
  run(folder.file("shop.db"), folder.file("bank.db"));
}

TEST_F(Payments, ChangeTheBalancesExactlyOnceOnPostgres) {
  const rig::Broker server("postgres");
  run(new_schema(server.url(), rig::unique_name("shop")),
      new_schema(server.url(), rig::unique_name("bank")));
}

}  // namespace
}  // namespace ferry::outbox
