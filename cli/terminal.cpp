#include "terminal.hpp"

#include <algorithm>
#include <array>
#include <clocale>
#include <ctime>
#include <cwchar>
#include <limits>
#include <numeric>
#include <utility>

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "streams.hpp"

namespace ferry::cli {
namespace {

using namespace std::chrono_literals;

struct Extent {
  std::size_t bytes = 0;
  std::size_t columns = 0;
};

/// The longest start of `text` that fits in `columns`.
Extent measure(std::string_view text, std::size_t columns) {
  // Messages are UTF-8, whatever the user's locale is.
  static const locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = ::uselocale(utf8);
  Extent extent;
  while (extent.bytes < text.size()) {
    const auto rest = text.substr(extent.bytes);
    wchar_t letter = 0;
    std::mbstate_t state{};
    const auto bytes = std::mbrtowc(&letter, rest.data(), rest.size(), &state);
    const int width = ::wcwidth(letter);
    const std::size_t reach = extent.columns + (width < 0 ? 1 : width);
    if (reach > columns) break;
    extent = {extent.bytes + (bytes >= 1 && bytes <= rest.size() ? bytes : 1), reach};
  }
  ::uselocale(before);
  return extent;
}

/// `line` in a few lines of `columns`, those after the first indented.
std::string wrapped(std::string line, std::size_t columns, std::size_t indent) {
  constexpr int max_lines = 4;
  constexpr std::size_t least_room = 20;
  std::string lines;
  for (int count = 1; count < max_lines && indent + least_room <= columns; ++count) {
    auto end = measure(line, columns).bytes;
    if (end == line.size()) break;
    const auto space = line.rfind(' ', end);
    if (space != std::string::npos && space + least_room / 2 > end) end = space + 1;
    lines += line.substr(0, line.find_last_not_of(' ', end - 1) + 1) + '\n';
    line.replace(0, end, indent, ' ');
  }
  return lines + cut_to(line, columns);
}

}  // namespace

std::optional<std::size_t> terminal_columns(int descriptor) {
  winsize size{};
  if (::ioctl(descriptor, TIOCGWINSZ, &size) < 0) return {};
  return size.ws_col == 0 ? 80 : size.ws_col;
}

std::size_t width_of(std::string_view text) {
  return measure(text, std::numeric_limits<std::size_t>::max()).columns;
}

std::string cut_to(std::string_view text, std::size_t columns) {
  if (measure(text, columns).bytes == text.size()) return std::string(text);
  const std::string dots(std::min<std::size_t>(columns, 3), '.');
  return std::string(text.substr(0, measure(text, columns - dots.size()).bytes)) + dots;
}

std::string pad_to(std::string_view text, std::size_t columns) {
  return std::string(text).append(columns - std::min(columns, width_of(text)), ' ');
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string rough_duration(Duration duration) {
  if (duration < 100s) return fmt::format("{}s", std::max(duration, 0ms) / 1s);
  if (duration < 100min) return fmt::format("{}m", duration / 1min);
  if (duration < 48h) return fmt::format("{}h", duration / 1h);
  return fmt::format("{}d", duration / 24h);
}

std::string time_text(Timestamp time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t since_epoch = seconds.time_since_epoch().count();
  std::tm parts{};
  ::gmtime_r(&since_epoch, &parts);
  std::array<char, 64> text{};
  std::strftime(text.data(), text.size(), "%FT%T", &parts);
  return fmt::format("{}.{:03}Z", text.data(), (time - seconds).count());
}

Timestamp time_now() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

std::string table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment) {
  std::vector<std::size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(row[column]));
    }
  }
  const auto columns = terminal_columns(STDOUT_FILENO);
  const auto indent = std::accumulate(widths.begin(), widths.end() - 1, 2 * (widths.size() - 1));
  std::string lines;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      const std::string gap(widths[column] - width_of(row[column]), ' ');
      line += (alignment[column] == '>' ? gap + row[column] : row[column] + gap) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    lines += (columns ? wrapped(line, *columns, indent) : line) + '\n';
  }
  return lines;
}

void StatusLine::show(std::string_view text) {
  const auto now = std::chrono::steady_clock::now();
  if (!visible_ || now < next_change_) return;
  next_change_ = now + 100ms;
  shown_ = true;
  // A line that wraps could not be rewritten.
  const auto columns = terminal_columns(STDERR_FILENO).value_or(80) - 1;
  print_to_stderr('\r' + cut_to(text, columns) + "\x1b[K");
}

void StatusLine::erase() {
  if (std::exchange(shown_, false)) print_to_stderr("\r\x1b[K");
}

}  // namespace ferry::cli
