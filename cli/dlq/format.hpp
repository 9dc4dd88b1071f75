#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include <ferry/dead_letter.hpp>

namespace ferry::cli {

/// One line of JSON, whatever bytes the dead letter holds.
std::string json_line(const DeadLetter& letter);

/// Lays dead letters out in columns that are safe on a terminal. The first rows are held back to
/// set the widths; later ones pass straight through, so memory stays bounded.
class DeadLetterTable {
 public:
  /// Returns the lines that are ready to print.
  [[nodiscard]] std::string add(const DeadLetter& letter);
  /// Returns the lines that were held back.
  [[nodiscard]] std::string flush();

 private:
  static constexpr std::size_t columns = 6;
  using Row = std::array<std::string, columns>;

  void hold(Row row);
  [[nodiscard]] std::string line(const Row& row) const;

  std::vector<Row> held_;
  std::array<std::size_t, columns> widths_{};
  bool measured_ = false;
};

}  // namespace ferry::cli
