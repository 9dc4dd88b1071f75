#pragma once

#include <string>
#include <vector>

#include <ferry/headers.hpp>

namespace ferry::cli {

/// Keeps the values of headers that hold credentials out of what the tool shows.
struct Tokens {
  std::vector<std::string> headers{};  ///< Besides those that HTTP has for the purpose.

  [[nodiscard]] bool are_in(const std::string& header) const;
  /// `all`, with the tokens masked.
  [[nodiscard]] Headers masked(const Headers& all) const;
  /// `text`, with any token of `all` that it quotes masked.
  [[nodiscard]] std::string scrubbed(std::string text, const Headers& all) const;
};

}  // namespace ferry::cli
