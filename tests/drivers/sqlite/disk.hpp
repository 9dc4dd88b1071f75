#pragma once

#include <atomic>
#include <cstdint>
#include <limits>

namespace ferry::sqlite::test {

/// While this lives, the write-ahead logs that SQLite opens go through it on their way to the real
/// disk. It watches them, and fails them on request.
class Disk {
 public:
  Disk();
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  /// Waits until those logs are closed.
  ~Disk();

  /// A write that would make a log longer than this finds the disk full.
  std::atomic<std::int64_t> capacity = std::numeric_limits<std::int64_t>::max();
  std::atomic<bool> syncs_fail = false;
  std::atomic<bool> syncs_hang = false;

  std::atomic<int> syncs_begun = 0;
  /// Whether a power cut now would lose something written.
  std::atomic<bool> unsynced = false;
  std::atomic<std::int64_t> longest_log = 0;
  std::atomic<int> open_logs = 0;
};

}  // namespace ferry::sqlite::test
