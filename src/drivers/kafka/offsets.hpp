#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ferry::kafka {

/// What a group stores for a partition.
struct Commit {
  std::int64_t offset = 0;  ///< Every record before this one is finished.
  std::string metadata{};

  bool operator==(const Commit&) const = default;
};

/// The offsets from `begin` up to, and not including, `end`.
struct OffsetRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  bool operator==(const OffsetRange&) const = default;
};

/// Offsets, kept as ranges.
class OffsetSet {
 public:
  void add(OffsetRange range);
  [[nodiscard]] bool contains(std::int64_t offset) const {
    return first_absent_from(offset) != offset;
  }
  [[nodiscard]] std::int64_t first_absent_from(std::int64_t offset) const;
  [[nodiscard]] std::uint64_t count_absent(OffsetRange within) const;
  [[nodiscard]] std::vector<OffsetRange> ranges() const;

 private:
  std::map<std::int64_t, std::int64_t> ends_;  ///< By beginning. No two ranges touch.
};

/// The finished offsets beyond a commit, in order. None if Ferry did not write this metadata for
/// this offset.
///
/// The format is `ferry1 at=100 done=2+3,1+40`: from offset 100, two records are unfinished and
/// three finished, then one unfinished and forty finished. Readers pass over any other field.
std::vector<OffsetRange> finished_beyond(const Commit& commit);
/// Writes that format, with as many of `ranges` as fit. Empty if none do.
std::string format_metadata(std::int64_t offset, const std::vector<OffsetRange>& ranges,
                            std::size_t max_bytes = std::numeric_limits<std::size_t>::max());
/// Empty if `metadata` is not in that format, or has no such field.
std::string_view field_of(std::string_view metadata, std::string_view name);
/// A tool that moves a group's offset may keep the metadata, which then describes other records.
bool describes_its_offset(const Commit& commit);
/// Removes from `text`, and returns, all that comes before the first `separator`.
std::string_view take_until(std::string_view& text, char separator);

/// Knows which of a partition's records are finished, though they finish in any order.
///
/// It stores only the unfinished ones, so a stuck record costs the same however far the rest run
/// ahead, and an offset that holds no record counts as finished.
class OffsetTracker {
 public:
  /// Resumes from `commit`, or from whatever record comes first.
  explicit OffsetTracker(const std::optional<Commit>& commit = {});

  /// Notes the next record, whose offset is at least `next()`. Returns false if the commit that
  /// this resumed from has it finished already.
  bool read(std::int64_t offset);
  /// Notes that there are no more records before `offset`.
  void pass_to(std::int64_t offset);
  void finish(std::int64_t offset);

  /// Where reading goes on, if that is known.
  [[nodiscard]] std::optional<std::int64_t> next() const { return next_; }
  /// Rises whenever there is something new to commit, and so is 0 until there is.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  /// Lists the earliest finished ranges that fit; a later owner runs the others again. Further
  /// `fields` have the first claim to the room.
  [[nodiscard]] Commit commit(std::size_t max_metadata_bytes, std::string_view fields = {}) const;

 private:
  std::optional<std::int64_t> next_;
  std::deque<std::int64_t> unfinished_;  ///< In order.
  std::deque<OffsetRange> inherited_;    ///< Finished by an earlier owner, and not yet read past.
  std::uint64_t version_ = 0;
};

}  // namespace ferry::kafka
