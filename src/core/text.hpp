#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <ferry/time.hpp>

namespace ferry::core {

/// Compares ASCII letters without regard to case, whatever the locale.
bool equal_ignoring_case(std::string_view left, std::string_view right);

bool is_utf8(std::string_view bytes);

/// At most `max_bytes` of UTF-8 `text`, not cut inside a character.
std::string_view truncate(std::string_view text, std::size_t max_bytes);

/// For error texts: `name` made printable, cut if it is long, in double quotes.
std::string quote(std::string_view name);

/// For error texts: "250ms", "5s", "15min", "12h".
std::string describe(Duration duration);

}  // namespace ferry::core
