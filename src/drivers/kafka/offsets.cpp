#include "drivers/kafka/offsets.hpp"

#include <algorithm>
#include <limits>
#include <string_view>
#include <utility>

#include "core/wire.hpp"

namespace ferry::kafka {
namespace {

constexpr std::string_view format_tag = "ferry1";

/// Removes from `text`, and returns, all that comes before the first `separator`.
std::string_view take_until(std::string_view& text, char separator) {
  const auto end = text.find(separator);
  const auto piece = text.substr(0, end);
  text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  return piece;
}

/// Moves `offset` on by a count. Returns false if `count` is not one, or is too large.
bool advance(std::int64_t& offset, std::string_view count) {
  const auto length = core::parse_integer(count);
  if (!length || *length < 0 || *length > std::numeric_limits<std::int64_t>::max() - offset) {
    return false;
  }
  offset += *length;
  return true;
}

std::vector<OffsetRange> parse_runs(std::string_view runs, std::int64_t offset) {
  std::vector<OffsetRange> ranges;
  while (!runs.empty()) {
    auto run = take_until(runs, ',');
    if (!advance(offset, take_until(run, '+'))) return {};
    const auto begin = offset;
    if (!advance(offset, run)) return {};
    ranges.push_back({begin, offset});
  }
  return ranges;
}

std::string format_metadata(std::int64_t offset, const std::vector<OffsetRange>& ranges,
                            std::size_t max_bytes) {
  auto text = std::string(format_tag) + " at=" + std::to_string(offset) + " done=";
  const auto head_size = text.size();
  for (const auto& [begin, end] : ranges) {
    const auto run = (text.size() == head_size ? "" : ",") + std::to_string(begin - offset) + '+' +
                     std::to_string(end - begin);
    if (text.size() + run.size() > max_bytes) break;
    text += run;
    offset = end;
  }
  return text.size() == head_size ? std::string() : text;
}

}  // namespace

std::vector<OffsetRange> finished_beyond(const Commit& commit) {
  std::string_view fields = commit.metadata;
  if (take_until(fields, ' ') != format_tag) return {};
  std::optional<std::int64_t> written_at;
  std::string_view runs;
  while (!fields.empty()) {
    auto value = take_until(fields, ' ');
    const auto name = take_until(value, '=');
    if (name == "at") written_at = core::parse_integer(value);
    if (name == "done") runs = value;
  }
  // A tool that moves a group's offset may keep the metadata, which then describes other records.
  if (written_at != commit.offset) return {};
  return parse_runs(runs, commit.offset);
}

OffsetTracker::OffsetTracker(const std::optional<Commit>& commit) {
  if (!commit) return;
  next_ = commit->offset;
  const auto ranges = finished_beyond(*commit);
  inherited_.assign(ranges.begin(), ranges.end());
}

bool OffsetTracker::read(std::int64_t offset) {
  while (!inherited_.empty() && inherited_.front().end <= offset) inherited_.pop_front();
  next_ = offset + 1;
  if (!inherited_.empty() && inherited_.front().begin <= offset) {
    ++version_;
    return false;
  }
  unfinished_.push_back(offset);
  return true;
}

void OffsetTracker::pass_to(std::int64_t offset) {
  if (next_ >= offset) return;
  next_ = offset;
  ++version_;
}

void OffsetTracker::finish(std::int64_t offset) {
  const auto found = std::ranges::lower_bound(unfinished_, offset);
  if (found == unfinished_.end() || *found != offset) return;
  unfinished_.erase(found);
  ++version_;
}

Commit OffsetTracker::commit(std::size_t max_metadata_bytes) const {
  const auto next = next_.value_or(0);
  const auto offset = unfinished_.empty() ? next : unfinished_.front();

  std::vector<OffsetRange> ranges;
  const auto add = [&](std::int64_t begin, std::int64_t end) {
    if (begin >= end) return;
    if (!ranges.empty() && ranges.back().end == begin) {
      ranges.back().end = end;
    } else {
      ranges.push_back({begin, end});
    }
  };
  auto begin = offset;
  for (const auto unfinished : unfinished_) add(std::exchange(begin, unfinished + 1), unfinished);
  add(begin, next);
  for (const auto& range : inherited_) add(std::max(range.begin, next), range.end);

  return {.offset = offset, .metadata = format_metadata(offset, ranges, max_metadata_bytes)};
}

}  // namespace ferry::kafka
