#pragma once

#include <cstddef>
#include <string_view>

namespace ferry::detail {

/// A string literal as a template argument.
template <std::size_t Size>
struct Name {
  constexpr Name(const char (&literal)[Size]) : Name(std::string_view(literal, Size - 1)) {}
  constexpr explicit Name(std::string_view name) {
    for (std::size_t i = 0; i < name.size(); ++i) text[i] = name[i];
  }

  [[nodiscard]] constexpr std::string_view view() const { return {text, Size - 1}; }

  char text[Size]{};
};

}  // namespace ferry::detail
