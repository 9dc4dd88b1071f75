#include "ledger/ledger.hpp"

#include <gtest/gtest.h>

#include "rig/scratch.hpp"

namespace ferry::sqlite::test {
namespace {

class SqliteLedger : public testing::Test {
 protected:
  rig::ScratchDir folder;
  const std::string url = "sqlite:" + folder.file("ferry.db") + "?lease=2s";
};

TEST_F(SqliteLedger, TenThousandMessagesOutliveWorkersThatAreKilled) {
  const auto tally = ledger::run(
      {.url = url, .queue = "ledger", .messages = 10'000, .check_empty = true, .kills = 20});
  EXPECT_EQ(tally.handled, 9980);
  EXPECT_EQ(tally.dead_lettered, 20);
}

TEST_F(SqliteLedger, KeysStayInOrderWhileWorkersDieJoinAndLeave) {
  const auto tally = ledger::run({.url = url,
                                  .queue = "ledger",
                                  .messages = 2000,
                                  .ordering = Ordering::key,
                                  .check_order = true,
                                  .check_empty = true,
                                  .kills = 4,
                                  .leaves = 2});
  EXPECT_EQ(tally.handled + tally.dead_lettered, 2000);
}

}  // namespace
}  // namespace ferry::sqlite::test
