#include "drivers/sqlite/store.hpp"

#include <deque>
#include <map>
#include <random>

#include <gtest/gtest.h>
#include <sqlite3.h>

#include "drivers/sqlite/client.hpp"
#include "drivers/sqlite/inspect.hpp"
#include "drivers/sqlite/rows.hpp"
#include "rig/scratch.hpp"

namespace ferry::sqlite::test {
namespace {

using namespace std::chrono_literals;

const Source ordered{.address = {"q"}, .in_key_order = true};
const Source unordered{.address = {"q"}};

std::string bodies_of(const std::vector<Delivery>& deliveries) {
  std::string bodies;
  for (const auto& delivery : deliveries) bodies += delivery.message->body + ' ';
  return bodies;
}

/// Each test runs within a transaction.
class SqliteStore : public testing::Test {
 protected:
  SqliteStore() { store.begin(); }

  void add(const std::string& body, const std::optional<std::string>& key, Duration delay = {}) {
    store.add({"q"}, {.key = key, .body = body}, delay);
  }
  std::vector<Delivery> claim(const Source& source = ordered, std::size_t limit = 100) {
    return store.claim(source, limit, 24h);
  }
  void sql(const std::string& text) { store.database().execute(text); }
  void pass_time(Duration time) {
    sql("UPDATE messages SET hidden_until = hidden_until - " + std::to_string(time.count() + 1) +
        " WHERE hidden_until > 0");
    store.commit();
    store.begin();
  }

  /// How many instructions SQLite runs for a look, a publish, a claim and an ack of each kind.
  int cost_of_a_message() {
    int instructions = 0;
    const auto count = [](void* total) { return ++*static_cast<int*>(total) * 0; };
    pass_time(0ms);
    sqlite3_progress_handler(store.database().handle(), 1, count, &instructions);
    for (const auto& source : {ordered, unordered}) {
      add("cold", "cold");
      EXPECT_TRUE(store.has_work(source));
      EXPECT_TRUE(store.remove(claim(source, 1).at(0).token));
    }
    sqlite3_progress_handler(store.database().handle(), 0, nullptr, nullptr);
    return instructions;
  }

  rig::ScratchDir folder;
  std::string path = folder.file("ferry.db");
  Store store{path};
};

TEST_F(SqliteStore, OnlyTheFirstOfEachKeyIsClaimedInKeyOrder) {
  add("a1", "a");
  add("a2", "a");
  add("none1", std::nullopt);
  add("empty1", "");
  add("none2", std::nullopt);
  add("empty2", "");
  const auto first = claim();
  EXPECT_EQ(bodies_of(first), "a1 none1 empty1 none2 ");
  EXPECT_FALSE(store.has_work(ordered));
  EXPECT_TRUE(store.has_work(unordered));
  for (const auto& delivery : first) store.remove(delivery.token);
  EXPECT_EQ(bodies_of(claim()), "a2 empty2 ");
}

TEST_F(SqliteStore, WithoutKeyOrderAllAreClaimedOldestFirst) {
  for (const std::string body : {"a1", "a2", "b1", "a3"}) add(body, body.substr(0, 1));
  EXPECT_EQ(bodies_of(claim(unordered)), "a1 a2 b1 a3 ");
}

TEST_F(SqliteStore, ARetryKeepsItsPlaceAndHoldsUpItsKey) {
  add("a1", "a");
  add("a2", "a");
  EXPECT_TRUE(store.replace(claim().at(0).token, {.key = "a", .body = "again"}, 1h));
  EXPECT_EQ(bodies_of(claim()), "");
  pass_time(1h);
  const auto retry = claim();
  EXPECT_EQ(bodies_of(retry), "again ");
  EXPECT_EQ(retry.at(0).redeliveries, 0U);
}

TEST_F(SqliteStore, ADelayedPublishJoinsItsKeysOrderWhenItIsDue) {
  add("reminder", "a", 1h);
  add("sooner", "a");
  const auto sooner = claim();
  EXPECT_EQ(bodies_of(sooner), "sooner ");
  pass_time(1h);
  add("later", "a");
  EXPECT_EQ(bodies_of(claim()), "");
  store.remove(sooner.at(0).token);
  EXPECT_EQ(bodies_of(claim()), "reminder ");
}

TEST_F(SqliteStore, ADelayedPublishThatIsDueGoesBeforeALaterPublish) {
  add("reminder", "a", 1h);
  pass_time(1h);
  add("later", "a");
  EXPECT_EQ(bodies_of(claim()), "reminder ");
}

TEST_F(SqliteStore, ALapsedLeaseCanSettleOnlyUntilAnotherClaims) {
  add("taken", std::nullopt);
  add("left", std::nullopt);
  const auto lapsed = claim();
  pass_time(24h);
  EXPECT_EQ(bodies_of(claim(ordered, 1)), "taken ");

  const auto stale = lapsed.at(0).token;
  EXPECT_FALSE(store.renew(stale, 1h));
  EXPECT_FALSE(store.release(stale, 0ms));
  EXPECT_FALSE(store.replace(stale, {}, 0ms));
  EXPECT_FALSE(store.remove(stale));
  EXPECT_TRUE(store.remove(lapsed.at(1).token));
}

TEST_F(SqliteStore, ARenewalDoesNotUndoARelease) {
  add("released", std::nullopt);
  const auto token = claim().at(0).token;
  store.release(token, 0ms);
  EXPECT_FALSE(store.renew(token, 1h));
  EXPECT_EQ(claim().at(0).redeliveries, 1U);
}

TEST_F(SqliteStore, EveryLapsedLeaseCountsAsARedeliveryButOnlyTheFirstRelease) {
  add("returning", std::nullopt);
  for (int release = 0; release < 5; ++release) store.release(claim().at(0).token, 0ms);
  for (const auto expected : {1U, 2U, 3U}) {
    EXPECT_EQ(claim().at(0).redeliveries, expected);
    pass_time(24h);
  }
}

TEST_F(SqliteStore, AStaleTokenRemovesCrashMarksAndAddsNone) {
  add("slow", std::nullopt);
  const auto stale = claim().at(0).token;
  EXPECT_EQ(store.mark(stale), 0);
  pass_time(24h);
  const auto current = claim().at(0).token;
  EXPECT_FALSE(store.unmark(stale));
  EXPECT_FALSE(store.mark(stale));
  EXPECT_EQ(store.mark(current), 0);
}

TEST_F(SqliteStore, ARetryStartsWithNoCrashMarks) {
  add("marked", std::nullopt);
  const auto token = claim().at(0).token;
  store.mark(token);
  ASSERT_TRUE(store.replace(token, {.body = "again"}, 0ms));
  EXPECT_EQ(store.mark(claim().at(0).token), 0);
}

TEST_F(SqliteStore, AnEmptiedTableDoesNotReuseIds) {
  add("first", std::nullopt);
  const auto first = claim().at(0).token;
  store.remove(first);
  add("second", std::nullopt);
  EXPECT_GT(claim().at(0).token.id, first.id);
}

TEST_F(SqliteStore, DeletingByHandPassesTheTurnOn) {
  for (const std::string body : {"a1", "a2", "a3", "a4"}) add(body, "a");
  sql("DELETE FROM messages WHERE id <= 2");
  EXPECT_EQ(bodies_of(claim()), "a3 ");
  EXPECT_EQ(Statement(store.database(), "SELECT count(*) FROM contents").integer(), 2);
}

TEST_F(SqliteStore, CountsTellReadyFromHeldAndDelayed) {
  add("held", "a");
  add("behind", "a");
  add("also behind", "a");
  for (int delayed = 0; delayed < 3; ++delayed) add("delayed", std::nullopt, 1h);
  store.add({"other"}, {}, 0ms);
  claim();
  store.commit();
  const auto counts = count_messages(path, {"q"}, after());
  EXPECT_EQ(counts.in_flight, 1U);
  EXPECT_EQ(counts.ready, 2U);
  EXPECT_EQ(counts.delayed, 3U);
}

TEST_F(SqliteStore, BrowsingCrossesPagesAndSkipsWhatIsHeld) {
  for (int number = 0; number < 1000; ++number) {
    add(std::to_string(number), std::nullopt);
    store.add({"other"}, {}, 0ms);
  }
  claim(unordered, 10);
  store.commit();
  int expected = 10;
  for (const auto& body : Client({.path = path}).waiting()) {
    ASSERT_EQ(body, std::to_string(expected++));
  }
  EXPECT_EQ(expected, 1000);
}

TEST_F(SqliteStore, APassLeavesWhatAConsumerHasClaimedMeanwhile) {
  add("claimed", "a");
  add("removed", "a");
  add("last", "a");
  store.commit();
  const Client client({.path = path});
  const auto cursor = client->scan("q", rig::patience);
  ASSERT_EQ(cursor->next(10).size(), 3U);
  store.begin();
  const auto held = claim();
  store.commit();

  cursor->remove(std::vector<std::size_t>{0, 1});
  store.begin();
  EXPECT_TRUE(store.remove(held.at(0).token));
  EXPECT_EQ(bodies_of(claim()), "last ");
}

TEST_F(SqliteStore, ADeadCallersReplyQueueGoesWithItsReplies) {
  const Outgoing reply{.queue = "ferry-reply-dead"};
  const auto replies = [&] {
    return Statement(store.database(), "SELECT count(*) FROM contents").integer();
  };
  for (const bool by_another_caller : {false, true}) {
    store.directory().keep_reply_queue(reply.queue, 1h);
    EXPECT_TRUE(store.publish(reply));
    EXPECT_EQ(replies(), 1);
    sql("UPDATE reply_queues SET expires = 1");
    if (by_another_caller) {
      store.directory().keep_reply_queue("ferry-reply-alive", 1h);
    } else {
      EXPECT_FALSE(store.publish(reply));
    }
    EXPECT_EQ(replies(), 0);
  }
}

TEST_F(SqliteStore, ABacklogADelayedCrowdAndABlockedKeyCostOthersNothing) {
  const int alone = cost_of_a_message();
  add("blocker", "hot");
  claim();
  for (int row = 0; row < 2000; ++row) {
    add("blocked", "hot");
    add("delayed", std::to_string(row), 1h);
    add("delayed", std::nullopt, 1h);
    store.add({"other"}, {}, 0ms);
  }
  EXPECT_LT(cost_of_a_message(), 2 * alone);
  for (int row = 0; row < 2000; ++row) add("backlog", std::to_string(row));
  EXPECT_LT(cost_of_a_message(), 2 * alone);
}

TEST_F(SqliteStore, RandomStepsKeepEachKeyInOrderAndStrandNothing) {
  std::mt19937 random(1);
  std::map<std::string, std::deque<std::string>> lines;
  std::map<std::string, Token> held;
  const auto claim_and_check = [&] {
    for (const auto& delivery : claim()) {
      const auto& key = *delivery.message->key;
      EXPECT_EQ(delivery.message->body, lines.at(key).front());
      EXPECT_TRUE(held.emplace(key, delivery.token).second) << "two held at once";
    }
  };

  for (int step = 0; step < 5000; ++step) {
    const auto key = std::to_string(random() % 8);
    const auto action = random() % 8;
    if (action < 2) {
      add(lines[key].emplace_back(std::to_string(step)), key);
    } else if (action < 4 || !held.contains(key)) {
      claim_and_check();
    } else if (const auto token = held.extract(key).mapped(); action == 4) {
      store.release(token, 0ms);
    } else if (action == 5) {
      store.replace(token, {.key = key, .body = lines[key].front()}, 1h);
      pass_time(1h);
      for (const auto& other : held) store.renew(other.second, 24h);
    } else {
      store.remove(token);
      lines[key].pop_front();
    }
  }
  claim_and_check();
  for (const auto& [key, line] : lines) EXPECT_EQ(held.contains(key), !line.empty());
}

// Files written by any release must stay readable, so this row is spelt out.
TEST_F(SqliteStore, TheStoredFormatIsAsDocumented) {
  const Envelope message{.id = "id",
                         .type = "type",
                         .key = std::string("k\0\xff", 3),
                         .body = std::string("\0body", 5),
                         .headers = {{"a", "1,"}, {"a", "", "native"}},
                         .content_type = "text/plain",
                         .content_encoding = "gzip",
                         .correlation_id = "cause",
                         .reply_to = "replies",
                         .timestamp = Timestamp(1234ms)};
  store.add({"q"}, message, 0ms);
  EXPECT_EQ(Statement(store.database(), R"(
      SELECT count(*) FROM messages JOIN contents USING (id)
      WHERE (queue, consumer_group, key, turn, hidden_until, deliveries, crash_marks)
            = ('q', '', x'6b00ff', 0, 0, 0, 0) AND lease IS NULL
        AND (message_id, type, content_type, content_encoding, correlation_id, reply_to, timestamp)
            = ('id', 'type', 'text/plain', 'gzip', 'cause', 'replies', 1234)
        AND headers = CAST('1:a,2:1,,0:,1:a,0:,6:native,' AS BLOB) AND body = x'00626f6479')")
                .integer(),
            1);

  const auto fields = [](const Envelope& of) {
    return std::tie(of.id, of.type, of.key, of.body, of.tombstone, of.headers, of.content_type,
                    of.content_encoding, of.correlation_id, of.reply_to, of.timestamp);
  };
  EXPECT_TRUE(fields(*claim().at(0).message) == fields(message));
}

TEST_F(SqliteStore, RowsThatAnotherProgramInsertsGetAnIdAndWaitTheirTurn) {
  for (const std::string body : {"first", "second"}) {
    sql("INSERT INTO messages (queue, key) VALUES ('q', CAST('k' AS BLOB))");
    sql("INSERT INTO contents (id, body) VALUES (last_insert_rowid(), '" + body + "')");
  }
  const auto first = claim();
  ASSERT_EQ(bodies_of(first), "first ");
  EXPECT_EQ(first[0].message->id, "row-1");
  store.remove(first[0].token);
  EXPECT_EQ(bodies_of(claim()), "second ");

  // As text, it would not equal the same key from Ferry.
  EXPECT_THROW(sql("INSERT INTO messages (queue, key) VALUES ('q', 'k')"), BrokerError);
}

TEST_F(SqliteStore, NoBodyIsNotAnEmptyBody) {
  store.add({"q"}, {.tombstone = true}, 0ms);
  store.add({"q"}, {}, 0ms);
  const auto claimed = claim();
  EXPECT_TRUE(claimed.at(0).message->tombstone);
  EXPECT_FALSE(claimed.at(1).message->tombstone);
  EXPECT_NE(claimed.at(0).message->id, claimed.at(1).message->id);
}

TEST(SqliteHeaders, WhatCannotBeReadIsKept) {
  for (const std::string damage : {"x", "1:b,", "9:b,", "-1:,", "1:b;", "99999999999999999999:"}) {
    EXPECT_EQ(decode_headers("1:a,1:1,0:," + damage),
              (Headers{{"a", "1"}, {"unreadable-headers", damage}}));
  }
}

}  // namespace
}  // namespace ferry::sqlite::test
