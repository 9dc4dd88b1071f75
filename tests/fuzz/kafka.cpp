// librdkafka reads the protocol. What a commit's metadata and a removal's note say is Ferry's.

#include <limits>

#include "core/wire.hpp"
#include "drivers/kafka/crash_note.hpp"
#include "drivers/kafka/offsets.hpp"
#include "fuzz/target.hpp"

namespace ferry::fuzz {
namespace {

kafka::OffsetSet finished_in(const kafka::Commit& commit) {
  kafka::OffsetSet finished;
  auto end = commit.offset;
  for (const auto& range : kafka::finished_beyond(commit)) {
    require(end <= range.begin && range.begin <= range.end, "ranges follow the commit, in order");
    end = range.end;
    finished.add(range);
  }
  return finished;
}

void fuzz_kafka_commit(std::string_view input) {
  constexpr std::int64_t records = 20;
  const auto offset = core::parse_integer(take_part(input)).value_or(0);
  if (offset < 0 || offset > std::numeric_limits<std::int64_t>::max() - records) return;
  const kafka::Commit found{offset, std::string(input)};
  const auto finished = finished_in(found);
  const auto notes = kafka::CrashNote(found, 16).fields();

  kafka::OffsetTracker tracker(found);
  const auto passed_on = tracker.commit(std::numeric_limits<std::size_t>::max(), notes);
  require(passed_on.offset == offset && finished_in(passed_on).ranges() == finished.ranges() &&
              kafka::CrashNote(passed_on, 16).fields() == notes,
          "the next owner learns what this one did");

  for (auto record = offset; record < offset + records; ++record) {
    require(tracker.read(record) != finished.contains(record), "only finished records are skipped");
  }
  const auto cut = tracker.commit(40, notes);
  require(cut.metadata.size() <= 40, "metadata fits the broker's limit");
  require(finished.count_absent({offset, cut.offset}) == 0, "no commit passes unfinished work");
  for (const auto& range : finished_in(cut).ranges()) {
    require(finished.count_absent(range) == 0, "no unfinished record is listed as finished");
  }
}

}  // namespace

Targets kafka_targets() {
  return {{"kafka_commit",
           fuzz_kafka_commit,
           {parts({"100", "ferry1 at=100 done=2+3,1+40 unclean=4 marks=100:2,101:1"}),
            parts({"0", "ferry1 at=0 done=0+3,0+0,9223372036854775800+4 partition=0 era=e"})}}};
}

}  // namespace ferry::fuzz
