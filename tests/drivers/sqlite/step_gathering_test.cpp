#include "core/step_gathering.hpp"

#include <gtest/gtest.h>

namespace ferry::sqlite::test {
namespace {

using namespace std::chrono_literals;
using core::StepGathering;

constexpr auto start = Deadline{} + 1h;

TEST(SqliteStepGathering, WaitsOnceForHalfATransactionAndNeverLong) {
  StepGathering gathering;
  gathering.turn_took(600us);
  EXPECT_EQ(gathering.wait_until(start), start + 300us);
  EXPECT_EQ(gathering.wait_until(start + 200us), start + 300us);
  gathering.turn_took(5s);
  EXPECT_EQ(gathering.wait_until(start + 6s), start + 6s + 2ms);
}

TEST(SqliteStepGathering, SeldomWaitsForHandlersThatWereTooSlow) {
  StepGathering gathering;
  gathering.turn_took(2ms);
  ASSERT_EQ(gathering.wait_until(start), start + 1ms);
  for (int turn = 0; turn < StepGathering::turns_between_tries; ++turn) {
    EXPECT_FALSE(gathering.wait_until(start + 1ms));
    gathering.turn_took(2ms);
  }
  EXPECT_EQ(gathering.wait_until(start + 1s), start + 1s + 1ms);
}

}  // namespace
}  // namespace ferry::sqlite::test
