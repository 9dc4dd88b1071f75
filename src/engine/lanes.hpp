#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/job.hpp"

namespace ferry::engine {

/// The held messages of one key or partition. Only the first may run.
struct Lane {
  const std::string* name = nullptr;
  Job* first = nullptr;
  Job* last = nullptr;
  std::size_t returning = 0;      ///< Jobs that were turned back, and are not yet settled.
  std::vector<std::string> owed;  ///< The ids of what was turned back, in their proper order.
};

/// Keeps ordered messages in line.
class Lanes {
 public:
  enum class Place { first, behind, out_of_turn };

  Lanes(Ordering ordering, bool broker_blocks_keys)
      : ordering_(ordering), guards_turns_(ordering == Ordering::key && broker_blocks_keys) {}

  /// A job that needs no order is `first`, in no lane. One that is `out_of_turn` is turned back.
  Place join(Job& job);
  /// Returns the job that has become first, if any.
  Job* leave(Job& job);
  /// Takes `job` and all behind it out of line, to be given back to the broker, and returns them.
  /// Each must still `leave` once it is settled.
  std::vector<Job*> turn_back(Job& job);

 private:
  Lane* lane_for(const Job& job);
  bool in_turn(Lane& lane, const std::string& id) const;

  Ordering ordering_;
  bool guards_turns_;
  std::unordered_map<std::string, Lane> lanes_;
};

}  // namespace ferry::engine
