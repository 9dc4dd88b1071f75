#pragma once

#include <algorithm>
#include <optional>

#include <ferry/time.hpp>

namespace ferry::core {

/// Decides whether a transaction waits for the rest of a consumer's settlements. The engine sends
/// them at half a window, so that the writer and the handlers work at once. Handlers that are much
/// quicker than the disk gain nothing by that, and would pay for two syncs in place of one.
class StepGathering {
 public:
  static constexpr Duration longest_wait{2};
  static constexpr int turns_between_tries = 16;

  /// Ask while settlements are missing. Nothing means that the transaction should go without them.
  std::optional<Deadline> wait_until(Deadline now) {
    if (turns_to_skip_ > 0) return std::nullopt;
    if (!until_) until_ = now + wait_;
    if (now < *until_) return until_;
    turns_to_skip_ = turns_between_tries;  // These handlers are not that quick.
    return std::nullopt;
  }

  /// Once both halves of a window take as long as a transaction, the overlap is worth more.
  void turn_took(Deadline::duration time) {
    wait_ = std::min<Deadline::duration>(time / 2, longest_wait);
    until_.reset();
    if (turns_to_skip_ > 0) --turns_to_skip_;
  }

 private:
  Deadline::duration wait_{};
  std::optional<Deadline> until_;
  int turns_to_skip_ = 0;
};

}  // namespace ferry::core
