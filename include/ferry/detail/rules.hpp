#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include <ferry/retry.hpp>

// The rules that the compiler applies to typed consumers, and the engine to the rest.

namespace ferry::detail {

constexpr bool is_pattern(std::string_view type) {
  return type.find('*') != std::string_view::npos;
}

/// Whether `type` fits `pattern`, in which `*` stands for any text.
constexpr bool matches(std::string_view pattern, std::string_view type) {
  std::size_t in_pattern = 0;
  std::size_t after_star = 0;
  std::size_t star_ends = 0;
  for (std::size_t in_type = 0; in_type < type.size();) {
    if (in_pattern < pattern.size() && pattern[in_pattern] == '*') {
      after_star = ++in_pattern;
      star_ends = in_type;
    } else if (in_pattern < pattern.size() && pattern[in_pattern] == type[in_type]) {
      ++in_pattern;
      ++in_type;
    } else if (after_star > 0) {
      in_pattern = after_star;
      in_type = ++star_ends;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', in_pattern) == std::string_view::npos;
}

/// Whether the pattern `earlier` takes every type that the pattern `later` would. Only a star can
/// match a star, so this is a plain match.
constexpr bool shadows(std::string_view earlier, std::string_view later) {
  return is_pattern(earlier) && is_pattern(later) && matches(earlier, later);
}

constexpr bool valid_attempts(int attempts) {
  return attempts >= 1;
}

constexpr bool valid_delay(Duration delay) {
  return delay >= Duration::zero() && delay <= forever;
}

constexpr bool valid_timeout(Duration timeout) {
  return timeout > Duration::zero() && timeout <= forever;
}

constexpr bool valid_factor(double factor) {
  return factor >= 1 && factor <= 1e6;
}

/// A cap under the first delay would shorten every delay.
constexpr bool valid_max_delay(Duration delay, std::optional<Duration> max_delay) {
  return !max_delay || (valid_delay(*max_delay) && *max_delay >= delay);
}

}  // namespace ferry::detail
