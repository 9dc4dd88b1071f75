#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <ferry/dead_letter.hpp>

#include "tokens.hpp"

namespace ferry::cli {

/// Lays dead letters out in columns that are safe on a terminal. The first rows are held back to
/// set the widths; later ones pass straight through, so memory stays bounded.
class DeadLetterTable {
 public:
  /// `screen` is the width of the terminal, if it is for one.
  DeadLetterTable(std::optional<std::size_t> screen, const Tokens& tokens)
      : screen_(screen), tokens_(tokens) {}

  /// Returns the lines that are ready to print.
  [[nodiscard]] std::string add(const DeadLetter& letter);
  /// Returns the lines that were held back.
  [[nodiscard]] std::string flush();

 private:
  enum Column : std::size_t { when, id, type, reason, attempts, error };
  using Row = std::array<std::string, error + 1>;

  void hold(Row row);
  /// The width of all that comes before the error.
  [[nodiscard]] std::size_t lead() const;
  [[nodiscard]] std::string line(Row row, bool heading = false) const;

  std::optional<std::size_t> screen_;
  const Tokens& tokens_;
  std::vector<Row> held_;
  std::array<std::size_t, error> widths_{};
  bool measured_ = false;
};

}  // namespace ferry::cli
