#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include <ferry/time.hpp>

#include "drivers/kafka/offsets.hpp"

namespace ferry::kafka {

/// What a partition's commits tell its next owner about crashes, since Kafka counts no deliveries:
///
///     ferry1 at=100 done=2+3 unclean=4 marks=100:2,101:1
///
/// `unclean` counts the owners in a row that did not let go cleanly. An owner counts itself before
/// it hands over a record, and takes that back when it lets go. After an unclean end the partition
/// is *on probation*: its work keeps close to its commits, so that the next crash can only come
/// from one of the first records that the next owner hands over.
class CrashNote {
 public:
  /// On probation, nothing is handed over while this many finished records are uncommitted.
  static constexpr std::uint64_t leash = 256;
  static constexpr Duration probation = std::chrono::seconds(10);
  static constexpr std::size_t most_marks = 16;

  /// Passes over what Ferry did not write for this offset.
  CrashNote(const std::optional<Commit>& commit, std::size_t prefetch);

  /// Counts this owner as one that crashed.
  void open();
  [[nodiscard]] bool is_open() const { return open_; }
  /// Takes that back. Earlier crashes are forgotten too, unless suspects are still to be tried.
  void close();

  [[nodiscard]] bool on_probation() const { return crashes_ > 0; }
  /// Notes a record's first delivery by this owner, and returns whether it is a suspect.
  bool hand_over(std::int64_t offset, Timestamp time);
  /// Notes that a record is finished, and which is now the oldest that is held.
  void finish(std::int64_t offset, std::optional<std::int64_t> oldest_held);
  /// Forgets the crashes, as their cause is not here. Marks stay.
  void acquit();

  /// Returns how many marks the record had.
  int mark(std::int64_t offset);
  void unmark(std::int64_t offset);
  /// Removes the marks that this owner added, for when it will be unable to later.
  void withdraw_marks();
  [[nodiscard]] bool came_marked(std::int64_t offset) const;

  /// Rises whenever `fields` changes, other than by `finish`.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  /// Each has a space before it. Empty if there is nothing to tell.
  [[nodiscard]] std::string fields() const;

 private:
  struct Marks {
    int count = 0;
    int inherited = 0;
  };

  int crashes_ = 0;
  bool open_ = false;
  std::size_t suspects_left_ = 0;
  std::optional<Timestamp> probation_ends_;
  /// The probation is served once nothing before this offset is held.
  std::int64_t horizon_ = 0;
  bool time_served_ = false;
  std::map<std::int64_t, Marks> marks_;
  std::uint64_t version_ = 0;
};

}  // namespace ferry::kafka
