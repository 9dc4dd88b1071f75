#include "drivers/kafka/offsets.hpp"

#include <algorithm>
#include <random>
#include <set>

#include <gtest/gtest.h>

namespace ferry::kafka {
namespace {

constexpr std::size_t roomy = 4096;
using Ranges = std::vector<OffsetRange>;

OffsetTracker having_read(std::initializer_list<std::int64_t> offsets) {
  OffsetTracker tracker;
  for (const auto offset : offsets) tracker.read(offset);
  return tracker;
}

TEST(KafkaOffsets, CommitsTheFinishedPrefix) {
  auto tracker = having_read({10, 11, 12});
  EXPECT_EQ(tracker.version(), 0U);
  tracker.finish(10);
  EXPECT_EQ(tracker.commit(roomy), Commit{.offset = 11});
  tracker.finish(12);
  EXPECT_EQ(tracker.commit(roomy).offset, 11);
  tracker.finish(11);
  EXPECT_EQ(tracker.commit(roomy), Commit{.offset = 13});
}

TEST(KafkaOffsets, WritesTheStoredFormat) {
  OffsetTracker tracker;
  for (std::int64_t offset = 100; offset < 146; ++offset) {
    tracker.read(offset);
    if (offset > 101 && offset != 105) tracker.finish(offset);
  }
  EXPECT_EQ(tracker.commit(roomy), (Commit{100, "ferry1 at=100 done=2+3,1+40"}));
  EXPECT_EQ(tracker.commit(26), (Commit{100, "ferry1 at=100 done=2+3"}));
  EXPECT_EQ(tracker.commit(0), Commit{.offset = 100});
}

TEST(KafkaOffsets, PassesGapsButNoUnfinishedRecord) {
  auto tracker = having_read({3, 50, 51});
  tracker.finish(3);
  tracker.finish(51);
  tracker.pass_to(53);
  EXPECT_EQ(tracker.commit(roomy).offset, 50);
  tracker.finish(50);
  tracker.pass_to(7);
  EXPECT_EQ(tracker.commit(roomy), Commit{.offset = 53});
}

TEST(KafkaOffsets, FinishingWhatIsNotOpenChangesNothing) {
  auto tracker = having_read({1, 2});
  tracker.finish(2);
  const auto version = tracker.version();
  for (const auto offset : {0, 2, 3}) tracker.finish(offset);
  EXPECT_EQ(tracker.version(), version);
  EXPECT_EQ(tracker.commit(roomy).offset, 1);
}

TEST(KafkaOffsets, AllThatFollowsAStuckRecordIsOneRange) {
  auto tracker = having_read({0});
  for (std::int64_t offset = 1; offset <= 100'000; ++offset) {
    tracker.read(offset);
    tracker.finish(offset);
  }
  EXPECT_EQ(tracker.commit(roomy), (Commit{0, "ferry1 at=0 done=1+100000"}));
}

TEST(KafkaOffsets, ANewOwnerSkipsAndHandsOnWhatWasFinished) {
  OffsetTracker tracker(Commit{100, "ferry1 at=100 done=1+2,1+40"});
  EXPECT_TRUE(tracker.read(100));
  EXPECT_FALSE(tracker.read(101));
  tracker.finish(100);
  EXPECT_EQ(finished_beyond(tracker.commit(roomy)), (Ranges{{102, 103}, {104, 144}}));
}

TEST(KafkaOffsets, TrustsNoMetadataThatIsForeignMovedOrDamaged) {
  for (const char* metadata : {"", "host-7", "ferry2 at=5 done=1+1", "ferry1 at=4 done=1+1",
                               "ferry1 done=1+1", "ferry1 at=5 done=1", "ferry1 at=5 done=1+1,x",
                               "ferry1 at=5 done=-1+3", "ferry1 at=5 done=1+9223372036854775807"}) {
    EXPECT_EQ(finished_beyond({5, metadata}), Ranges{}) << metadata;
  }
  EXPECT_EQ(finished_beyond({5, "ferry1 later=yes at=5 done=1+1"}), (Ranges{{6, 7}}));
}

/// A partition with gaps, whose owners finish records in any order and hand over at any moment.
class Handovers {
 public:
  Handovers(unsigned seed, std::size_t metadata_bytes)
      : random_(seed), metadata_bytes_(metadata_bytes) {
    for (std::int64_t offset = 0; log_.size() < 200; ++offset) {
      if (one_in(4)) offset += static_cast<std::int64_t>(random_() % 30);
      log_.push_back(offset);
    }
  }

  /// Returns how many records ran again after they had been finished.
  int run() {
    while (finished_.size() < log_.size() && !testing::Test::HasFailure()) own();
    return repeats_;
  }

 private:
  bool one_in(unsigned count) { return random_() % count == 0; }

  void own() {
    OffsetTracker tracker(stored_);
    auto next = std::ranges::lower_bound(log_, stored_ ? stored_->offset : 0);
    std::vector<std::int64_t> running;
    while (!one_in(80)) {
      if (one_in(2) && !running.empty()) {
        std::swap(running[random_() % running.size()], running.back());
        tracker.finish(running.back());
        finished_.insert(running.back());
        running.pop_back();
      } else if (next == log_.end()) {
        tracker.pass_to(log_.back() + 2);
      } else if (const auto offset = *next++; tracker.read(offset)) {
        running.push_back(offset);
        repeats_ += static_cast<int>(finished_.count(offset));
      } else {
        EXPECT_TRUE(finished_.contains(offset)) << "skipped " << offset;
      }
      if (one_in(10)) store(tracker);
    }
    store(tracker);
  }

  void store(const OffsetTracker& tracker) {
    if (tracker.version() == 0) return;
    const auto commit = tracker.commit(metadata_bytes_);
    EXPECT_GE(commit.offset, stored_.value_or(Commit()).offset);
    EXPECT_LE(commit.metadata.size(), metadata_bytes_);
    auto ranges = finished_beyond(commit);
    ranges.push_back({0, commit.offset});
    for (const auto& [begin, end] : ranges) {
      for (auto at = std::ranges::lower_bound(log_, begin); at != log_.end() && *at < end; ++at) {
        EXPECT_TRUE(finished_.contains(*at)) << "committed " << *at;
      }
    }
    stored_ = commit;
  }

  std::mt19937 random_;
  std::size_t metadata_bytes_;
  std::vector<std::int64_t> log_;
  std::set<std::int64_t> finished_;
  std::optional<Commit> stored_;
  int repeats_ = 0;
};

TEST(KafkaOffsets, HandoversLoseNothingAndRepeatNothingWhileTheMetadataFits) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    ASSERT_EQ(Handovers(seed, roomy).run(), 0);
  }
}

TEST(KafkaOffsets, HandoversLoseNothingWhenTheMetadataIsCut) {
  int repeats = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    repeats += Handovers(seed, seed % 40).run();
  }
  EXPECT_GT(repeats, 0) << "nothing was cut";
}

TEST(KafkaOffsetSet, JoinsRangesThatTouchOrOverlapInAnyOrder) {
  OffsetSet set;
  for (const auto range :
       {OffsetRange{8, 9}, {2, 4}, {12, 14}, {4, 5}, {20, 20}, {7, 13}, {3, 4}}) {
    set.add(range);
  }
  EXPECT_EQ(set.ranges(), (std::vector<OffsetRange>{{2, 5}, {7, 14}}));
  EXPECT_EQ(set.first_absent_from(1), 1);
  EXPECT_EQ(set.first_absent_from(2), 5);
  EXPECT_FALSE(set.contains(14));
  EXPECT_EQ(set.count_absent({3, 10}), 2U);
  EXPECT_EQ(set.count_absent({14, 10}), 0U);
}

}  // namespace
}  // namespace ferry::kafka
