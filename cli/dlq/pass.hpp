#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "dlq/request.hpp"

namespace ferry::cli {

/// How one pass over the dead letters went.
struct Pass {
  DeadLetterTally tally{};
  int interrupted = 0;  ///< The exit code for the signal that stopped it, if one did.

  /// Stops `operation` at Ctrl-C, so that what the broker has lent goes back. With a `label`, such
  /// as "redriven", a terminal gets a progress bar.
  static Pass run(std::string_view label,
                  const std::function<DeadLetterTally(DeadLetterOptions)>& operation);

  /// Says on standard error what it has left out, and what to do about that.
  void report_omissions(const DlqRequest& request) const;
  /// Says why it found nothing.
  void report_nothing(const DlqRequest& request) const;
  /// Whether ids were given and none was there.
  [[nodiscard]] bool missed_ids(const DlqRequest& request) const;
};

}  // namespace ferry::cli
