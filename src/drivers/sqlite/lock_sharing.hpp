#pragma once

#include <chrono>

#include <ferry/time.hpp>

namespace ferry::sqlite {

/// Keeps a busy writer from starving other processes. SQLite does not queue those that want the
/// write lock: they poll, and would seldom hit the instant between two transactions. So a writer
/// that has kept the lock for a while leaves it free for longer than the others' polls are apart.
class LockSharing {
 public:
  static constexpr Duration gap{1};
  static constexpr Duration longest_run_alone{50};
  static constexpr Duration longest_run_in_company{5};
  static constexpr Duration company_remembered{1000};

  void found_locked(Deadline now) { in_company_until_ = now + company_remembered; }

  void held(Deadline from, Deadline until) {
    if (from - released_ >= gap) run_began_ = from;
    released_ = until;
  }

  /// The lock should not be taken before this.
  [[nodiscard]] Deadline next_turn() const {
    const auto longest = released_ < in_company_until_ ? longest_run_in_company : longest_run_alone;
    return released_ - run_began_ < longest ? released_ : released_ + gap;
  }

 private:
  Deadline run_began_{};
  Deadline released_{};
  Deadline in_company_until_{};
};

}  // namespace ferry::sqlite
