#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/job.hpp"

namespace ferry::engine {

/// The held messages of one key or partition. Only the first may run.
struct Lane {
  struct Owed {
    std::string id;
    std::uint64_t arrival = 0;  ///< Of the job that is taking it back. Zero once the broker has it.
  };

  const std::string* name = nullptr;
  Job* first = nullptr;
  Job* last = nullptr;
  std::size_t returning = 0;  ///< Jobs that were turned back, and do not yet count as returned.
  std::vector<Owed> owed;     ///< What was turned back, in its proper order.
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
  /// The broker has taken back `job`, which is first in its lane, so it is owed before any other.
  void expect_again(const Job& job) const;

  /// `job` has arrived, but will join late.
  void expect(const Job& job) { last_late_ = job.arrival; }
  /// Nothing that arrived before `arrival` has yet to join.
  void joined_before(std::uint64_t arrival);

 private:
  /// A job that the broker has back, as late joiners were sent too early to show.
  struct Return {
    Lane* lane;
    std::uint64_t arrival;
    std::uint64_t last_late;
  };

  Lane* lane_for(const Job& job);
  bool in_turn(Lane& lane, const Job& job) const;
  void returned(Lane& lane, std::uint64_t arrival);
  void forget_if_idle(Lane& lane);

  Ordering ordering_;
  bool guards_turns_;
  std::unordered_map<std::string, Lane> lanes_;
  std::uint64_t last_late_ = 0;  ///< Zero if all have joined.
  std::deque<Return> returns_;
};

}  // namespace ferry::engine
