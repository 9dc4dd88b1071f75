#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ferry/dead_letter.hpp>

#include "tokens.hpp"

namespace ferry::cli {

/// Counts dead letters by reason and error, in bounded memory.
class Summary {
 public:
  explicit Summary(const Tokens& tokens) : tokens_(tokens) {}

  void add(const DeadLetter& letter);

  /// Reasons and their errors, the most frequent first. Each reason's rare errors share a row.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json_lines() const;

 private:
  struct Group {
    std::uint64_t count = 0;
    std::optional<Timestamp> oldest{};
    std::optional<Timestamp> newest{};

    void add(const Group& other);
  };

  struct Row {
    std::string reason;
    std::optional<std::string> error;  ///< None for a reason's other errors.
    Group group;
  };

  struct Errors {
    std::uint64_t count = 0;
    std::map<std::string, Group> known{};
    Group others{};
  };

  [[nodiscard]] std::vector<Row> rows(std::size_t errors_per_reason) const;

  const Tokens& tokens_;
  std::map<std::string, Errors> reasons_;
};

}  // namespace ferry::cli
