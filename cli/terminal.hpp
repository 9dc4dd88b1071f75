#pragma once

// Laying text out. What these are given must be `printable` already.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ferry/time.hpp>

namespace ferry::cli {

/// How wide the terminal is, if `descriptor` is one.
std::optional<std::size_t> terminal_columns(int descriptor);

/// How many columns `text` takes.
std::size_t width_of(std::string_view text);
/// `text`, cut and ended with "..." if it takes more than `columns`.
std::string cut_to(std::string_view text, std::size_t columns);
/// `text`, and the spaces that it needs to fill `columns`.
std::string pad_to(std::string_view text, std::size_t columns);

/// Such as "1 message" or "2 messages".
std::string counted(std::uint64_t count, std::string_view noun);
/// Roughly, in one unit: "45s", "3m", "26h", "12d".
std::string rough_duration(Duration duration);
/// RFC 3339, in UTC.
std::string time_text(Timestamp time);
Timestamp time_now();

/// Lines of aligned cells. `alignment` has a `<` or a `>` for each column. If standard output is a
/// terminal, the last column wraps to fit it.
std::string table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment);

/// One line on standard error that rewrites itself, if that is a terminal, and is erased at the
/// end.
class StatusLine {
 public:
  StatusLine() = default;
  ~StatusLine() { erase(); }
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;

  [[nodiscard]] bool visible() const { return visible_; }
  /// Does nothing if it has changed in the last tenth of a second.
  void show(std::string_view text);
  void erase();

 private:
  bool visible_ = terminal_columns(2).has_value();
  bool shown_ = false;
  Deadline next_change_;
};

}  // namespace ferry::cli
