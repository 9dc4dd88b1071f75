#include "drivers/kafka/offsets.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/wire.hpp"

namespace ferry::kafka {
namespace {

constexpr std::string_view format_tag = "ferry1";

std::string head_for(std::int64_t offset) {
  return std::string(format_tag) + " at=" + std::to_string(offset);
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

}  // namespace

void OffsetSet::add(OffsetRange range) {
  if (range.begin >= range.end) return;
  auto next = ends_.upper_bound(range.begin);
  if (next != ends_.begin() && std::prev(next)->second >= range.begin) --next;
  for (; next != ends_.end() && next->first <= range.end; next = ends_.erase(next)) {
    range = {std::min(range.begin, next->first), std::max(range.end, next->second)};
  }
  ends_.emplace_hint(next, range.begin, range.end);
}

std::int64_t OffsetSet::first_absent_from(std::int64_t offset) const {
  const auto after = ends_.upper_bound(offset);
  return after == ends_.begin() ? offset : std::max(offset, std::prev(after)->second);
}

std::uint64_t OffsetSet::count_absent(OffsetRange within) const {
  if (within.begin >= within.end) return 0;
  const auto clamp = [&](std::int64_t offset) {
    return std::clamp(offset, within.begin, within.end);
  };
  auto count = within.end - within.begin;
  for (const auto& [begin, end] : ends_) count -= clamp(end) - clamp(begin);
  return count;
}

std::vector<OffsetRange> OffsetSet::ranges() const {
  std::vector<OffsetRange> all;
  all.reserve(ends_.size());
  for (const auto& [begin, end] : ends_) all.push_back({begin, end});
  return all;
}

std::string format_metadata(std::int64_t offset, const std::vector<OffsetRange>& ranges,
                            std::size_t max_bytes) {
  auto text = head_for(offset) + " done=";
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

std::string_view take_until(std::string_view& text, char separator) {
  const auto end = text.find(separator);
  const auto piece = text.substr(0, end);
  text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  return piece;
}

std::string_view field_of(std::string_view metadata, std::string_view name) {
  if (take_until(metadata, ' ') != format_tag) return {};
  while (!metadata.empty()) {
    auto field = take_until(metadata, ' ');
    if (take_until(field, '=') == name) return field;
  }
  return {};
}

bool describes_its_offset(const Commit& commit) {
  return core::parse_integer(field_of(commit.metadata, "at")) == commit.offset;
}

std::vector<OffsetRange> finished_beyond(const Commit& commit) {
  if (!describes_its_offset(commit)) return {};
  return parse_runs(field_of(commit.metadata, "done"), commit.offset);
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

Commit OffsetTracker::commit(std::size_t max_metadata_bytes, std::string_view fields) const {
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

  if (head_for(offset).size() + fields.size() > max_metadata_bytes) fields = {};
  auto metadata = format_metadata(offset, ranges, max_metadata_bytes - fields.size());
  if (metadata.empty() && !fields.empty()) metadata = head_for(offset);
  metadata += fields;
  return {.offset = offset, .metadata = std::move(metadata)};
}

}  // namespace ferry::kafka
