#include "ledger/audit.hpp"

#include <gtest/gtest.h>

namespace ferry::ledger {
namespace {

using Lines = std::vector<std::string>;

// Six messages on two keys, of which the first always fails.
class LedgerAudit : public testing::Test {
 protected:
  void run(std::initializer_list<int> numbers) {
    for (const int number : numbers) {
      audit.note_run(
          {++time, number, number == 0 ? Entry::Result::failed : Entry::Result::handled});
    }
  }
  void dead_letter(int number) { audit.note_dead_letters(std::vector{audit.message(number)}); }

  Audit audit{{.messages = 6, .keys = 2, .fail_always_every = 6, .check_order = true}};
  std::int64_t time = 0;
};

TEST_F(LedgerAudit, CountsDuplicatesAndFindsNoFaultInThem) {
  run({1, 0, 3, 2, 0, 1, 5, 4});
  dead_letter(0);
  dead_letter(0);  // a second look at the same letter
  EXPECT_EQ(audit.faults(), Lines{});
  EXPECT_EQ(audit.tally().handled, 5);
  EXPECT_EQ(audit.tally().dead_lettered, 1);
  EXPECT_EQ(audit.tally().duplicates, 1);
}

TEST_F(LedgerAudit, NamesWhatIsLost) {
  run({0, 1, 2, 5});
  EXPECT_EQ(audit.faults(), (Lines{"1 lost after failing: 0", "2 never delivered: 3 4"}));
  EXPECT_EQ(audit.tally().lost, 3);
}

TEST_F(LedgerAudit, NamesWhatIsDamagedOrWronglyDeadLettered) {
  run({0, 1, 2, 3, 4});
  dead_letter(5);
  Envelope rekeyed = audit.message(0);
  rekeyed.key = "another";
  audit.note_dead_letters(std::vector{rekeyed});
  EXPECT_EQ(audit.faults(), (Lines{"1 damaged: 0", "1 wrongly dead-lettered: 5"}));
}

TEST_F(LedgerAudit, ExcusesDisorderOnlyInWhatWasPublishedAgain) {
  run({0, 1, 4, 2, 3, 5});
  dead_letter(0);
  EXPECT_EQ(audit.faults(), Lines{"1 overtaken: 2"});
  audit.note_republished(2);
  EXPECT_EQ(audit.faults(), Lines{});
}

}  // namespace
}  // namespace ferry::ledger
