#include <sqlite3.h>

#include <ferry/sql/sqlite.hpp>

#include "outbox/fixture.hpp"

namespace ferry::outbox {

std::string new_database(const rig::ScratchDir& folder) {
  return folder.file("shop.db");
}

namespace {

TEST_F(Outbox, JoinsTheTransactionOfTheApplicationsOwnConnection) {
  sqlite3* own = nullptr;
  ASSERT_EQ(sqlite3_open(place.c_str(), &own), SQLITE_OK);
  for (const char* end : {"ROLLBACK", "COMMIT"}) {
    ASSERT_EQ(sqlite3_exec(own, "BEGIN", nullptr, nullptr, nullptr), SQLITE_OK);
    outbox::publish(sql::sqlite(own), message(end));
    ASSERT_EQ(sqlite3_exec(own, end, nullptr, nullptr, nullptr), SQLITE_OK);
  }
  EXPECT_EQ(sqlite3_close(own), SQLITE_OK) << "a statement was left open";

  const auto relay = start_relay();
  ASSERT_TRUE(drains_to(0));
  EXPECT_THAT(broker->ids(), ElementsAre("COMMIT"));
}

TEST_F(Outbox, WritesNothingOnceSqliteHasLeftTheTransaction) {
  sql::Transaction transaction(db);
  EXPECT_THROW(transaction.execute("INSERT OR ROLLBACK INTO ferry_versions VALUES ('inbox', 1)"),
               sql::DatabaseError);
  EXPECT_THROW(outbox::publish(transaction, message("a")), sql::DatabaseError);
  EXPECT_THROW(transaction.commit(), sql::DatabaseError);
  EXPECT_EQ(backlog(db).rows, 0);
}

TEST_F(Outbox, WorksInAFileOfUtf16AndLeavesItsJournalAlone) {
  place = folder.file("old.db");
  sqlite3* own = nullptr;
  ASSERT_EQ(sqlite3_open(place.c_str(), &own), SQLITE_OK);
  sqlite3_exec(own, "PRAGMA encoding = 'UTF-16'; CREATE TABLE t (x)", nullptr, nullptr, nullptr);
  sqlite3_close(own);
  db = open();
  create_tables(db);
  commit({message("é", "key")});
  const auto relay = start_relay();
  ASSERT_TRUE(drains_to(0));
  EXPECT_THAT(broker->ids(), ElementsAre("é"));
  EXPECT_EQ(db.execute("PRAGMA journal_mode").at(0).text(0), "delete");
}

TEST_F(Outbox, NamesAFileThatCannotBeOpenedOrStaysLocked) {
  EXPECT_THROW(sql::sqlite(""), ConfigError);
  for (const auto& path : {folder.file("no/such.db"), folder.write("notes.txt", "some notes")}) {
    EXPECT_THAT([&] { sql::sqlite(path); }, ThrowsMessage<sql::DatabaseError>(HasSubstr(path)));
  }
  const sql::Transaction lock(db);
  EXPECT_THAT([&] { sql::Transaction{sql::sqlite(place, 20ms)}; },
              ThrowsMessage<sql::DatabaseError>(HasSubstr("locked")));
}

}  // namespace
}  // namespace ferry::outbox
