#include <fmt/core.h>

#include <ferry/dead_letter_queue.hpp>

#include "commands.hpp"
#include "dlq/format.hpp"
#include "streams.hpp"

namespace ferry::cli {
namespace {

bool matches(const DeadLetterFilter& filter, const DeadLetter& letter) {
  return (!filter.id || filter.id == letter.message.id) &&
         (!filter.reason || filter.reason == letter.reason) &&
         (!filter.type || filter.type == letter.message.type) &&
         (!filter.since || letter.failed_at >= filter.since);
}

struct Tally {
  std::uint64_t seen = 0;
  std::uint64_t matched = 0;
};

/// Shows `visit` the dead letters that `filter` selects, until it returns false.
Tally browse(const Target& target, const DeadLetterFilter& filter,
             const std::function<bool(const DeadLetter&)>& visit) {
  Tally tally;
  bool wants_more = true;
  const auto select = [&](const DeadLetter& letter) {
    ++tally.seen;
    if (!matches(filter, letter)) return true;
    ++tally.matched;
    wants_more = visit(letter) && tally.matched != filter.limit;
    return wants_more;
  };
  if (!target.connect().dead_letters(target.queue, target.consumer).browse(select) && wants_more) {
    report(fmt::format("warning: the broker showed only {} of the dead letters; there may be more",
                       tally.seen));
  }
  return tally;
}

}  // namespace

int dlq_list(const Target& target, const DlqRequest& request) {
  if (request.json) {
    browse(target, request.filter, [](const auto& letter) { return print(json_line(letter)); });
    return exit_code::clean;
  }

  DeadLetterTable table;
  const auto tally =
      browse(target, request.filter, [&](const auto& letter) { return print(table.add(letter)); });
  print(table.flush());
  if (tally.seen == 0) {
    report(fmt::format("found no dead letters of {}", target.queue));
  } else if (tally.matched == 0) {
    report(fmt::format("no dead letter of {} matches, out of {}", target.queue, tally.seen));
  }
  return exit_code::clean;
}

}  // namespace ferry::cli
