#include "dlq/pass.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "interruption.hpp"
#include "streams.hpp"
#include "terminal.hpp"

namespace ferry::cli {
namespace {

std::string progress_line(std::string_view label, const DeadLetterTally& tally, Duration elapsed) {
  const auto done = fmt::format("{} {}", tally.done, label);
  if (tally.total.value_or(0) == 0) return fmt::format("{} read, {}", tally.seen, done);

  constexpr std::uint64_t width = 24;
  const auto total = std::max(*tally.total, tally.seen);  // Some brokers only estimate.
  auto line = fmt::format("[{:-<{}}] {}/{}, {}", std::string(tally.seen * width / total, '#'),
                          width, tally.seen, total, done);
  if (tally.seen == 0 || elapsed < std::chrono::seconds(1)) return line;
  const Duration left(elapsed.count() * (total - tally.seen) / tally.seen);
  return line + ", " + rough_duration(left) + " left";
}

}  // namespace

Pass Pass::run(std::string_view label,
               const std::function<DeadLetterTally(DeadLetterOptions)>& operation) {
  const Interruption interruption;
  StatusLine status;
  DeadLetterOptions options{.stop = interruption.token()};
  if (!label.empty() && status.visible()) {
    options.progress = [&, start = time_now()](const DeadLetterTally& tally) {
      status.show(progress_line(label, tally, time_now() - start));
    };
  }
  auto tally = operation(std::move(options));
  const int interrupted = tally.stopped ? interruption.exit_code() : 0;
  return {std::move(tally), interrupted};
}

void Pass::report_omissions(const DlqRequest& request) const {
  if (tally.others > 0 && tally.done == 0) {
    report(fmt::format("passed over {} of other queues or groups than {}",
                       counted(tally.others, "dead letter"), request.target.label()));
  }
  if (tally.foreign > 0) {
    report(fmt::format("left {} that Ferry did not write. If they are this queue's, add --foreign",
                       tally.foreign));
  }
  if (tally.metadata_only > 0) {
    report(fmt::format("left {} with metadata only, and no body to send. Purge them when read",
                       tally.metadata_only));
  }
  if (tally.partial) {
    report(fmt::format("warning: the broker showed only {} of the dead letters; there may be more",
                       tally.seen));
  }
  if (interrupted != 0) report("interrupted; the rest are still dead letters");
}

void Pass::report_nothing(const DlqRequest& request) const {
  if (tally.stopped || tally.done + tally.foreign + tally.metadata_only + tally.failed > 0) return;
  const auto own = tally.seen - tally.others;
  const auto label = request.target.label();
  report(own == 0 ? fmt::format("found no dead letters of {}", label)
                  : fmt::format("no dead letter of {} matches, out of {}", label, own));
}

bool Pass::missed_ids(const DlqRequest& request) const {
  return !request.filter.ids.empty() && tally.done == 0 && !tally.stopped;
}

}  // namespace ferry::cli
