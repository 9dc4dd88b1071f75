#include "drivers/kafka/crash_note.hpp"

#include <gtest/gtest.h>

namespace ferry::kafka {
namespace {

constexpr std::size_t prefetch = 8;
constexpr std::int64_t stretch = CrashNote::leash + prefetch;
constexpr Timestamp start{};

CrashNote after(const std::string& fields) {
  return {Commit{100, "ferry1 at=100" + fields}, prefetch};
}

TEST(KafkaCrashNote, TheThirdUncleanEndInARowMakesSuspectsThoughTheOffsetCreeps) {
  std::string fields;
  for (int owner = 0; owner < 3; ++owner) {
    auto note = after(fields);
    note.open();
    EXPECT_FALSE(note.hand_over(100, start));
    note.finish(100, std::nullopt);
    fields = note.fields();
  }
  EXPECT_EQ(fields, " unclean=3");

  auto note = after(fields);
  for (std::int64_t n = 0; n < stretch; ++n) ASSERT_TRUE(note.hand_over(100 + n, start));
  EXPECT_FALSE(note.hand_over(100 + stretch, start));
}

TEST(KafkaCrashNote, ACleanEndForgetsCrashesUnlessSuspectsAreStillToBeTried) {
  const auto after_clean_end = [](const std::string& fields) {
    auto note = after(fields);
    note.open();
    note.close();
    return note.fields();
  };
  EXPECT_EQ(after_clean_end(" unclean=2"), "");
  EXPECT_EQ(after_clean_end(" unclean=3"), " unclean=3");
}

TEST(KafkaCrashNote, ProbationLastsUntilAllThatBeganInItIsFinished) {
  auto note = after(" unclean=2");
  note.open();
  note.hand_over(100, start);
  note.hand_over(101, start + CrashNote::probation);
  note.hand_over(102, start + CrashNote::probation);
  note.finish(101, 100);
  EXPECT_EQ(note.fields(), " unclean=3");
  note.finish(100, 102);
  EXPECT_EQ(note.fields(), " unclean=1");
}

TEST(KafkaCrashNote, AMarkedRecordIsASuspectUntilItIsFinished) {
  auto note = after(" marks=99:1,104:2");
  EXPECT_FALSE(note.hand_over(100, start));
  EXPECT_TRUE(note.hand_over(104, start));
  EXPECT_EQ(note.mark(104), 2);
  EXPECT_EQ(note.mark(100), 0);
  EXPECT_EQ(note.fields(), " marks=100:1,104:3");
  note.withdraw_marks();
  EXPECT_EQ(note.fields(), " marks=104:2");
  note.finish(104, std::nullopt);
  EXPECT_EQ(note.fields(), "");
}

TEST(KafkaCrashNote, ForeignOrDamagedMetadataTellsNothing) {
  for (const char* metadata :
       {"", "{\"unclean\":9}", "other at=100 unclean=9", "ferry1 at=7 unclean=9 marks=100:1",
        "ferry1 at=100 unclean=-4 marks=,:,x:1,100,100:-1,99999999999999999999:1"}) {
    EXPECT_EQ(CrashNote(Commit{100, metadata}, prefetch).fields(), "") << metadata;
  }
}

TEST(KafkaCrashNote, ItFitsBesideAsManyRangesAsThereIsRoomFor) {
  auto note = after(" marks=5000:2");
  OffsetTracker tracker;
  for (std::int64_t offset = 100; offset < 9000; ++offset) {
    tracker.read(offset);
    if (offset % 2 == 1) tracker.finish(offset);
    if (offset < 1000) note.mark(offset);
  }
  const Commit commit = tracker.commit(4096, note.fields());
  EXPECT_LE(commit.metadata.size(), 4096U);
  EXPECT_GT(finished_beyond(commit).size(), 900U);
  EXPECT_EQ(CrashNote(commit, prefetch).mark(5000), 2);
  EXPECT_EQ(tracker.commit(16, note.fields()).metadata, "");
}

}  // namespace
}  // namespace ferry::kafka
