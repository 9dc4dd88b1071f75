#pragma once

// The values of flags. Each function throws `ConfigError`, saying what it would accept.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include <ferry/consumer_definition.hpp>
#include <ferry/headers.hpp>
#include <ferry/queue_options.hpp>
#include <ferry/retry.hpp>
#include <ferry/time.hpp>

namespace ferry::cli {

/// Any text but none, which is more likely an unset shell variable than a wish for the default.
std::string parse_name(std::string_view text);

std::uint64_t parse_count(std::string_view text, std::uint64_t most);

template <class Integer>
Integer parse_positive(std::string_view text) {
  return static_cast<Integer>(parse_count(text, std::numeric_limits<Integer>::max()));
}

/// Such as 500ms, 1.5s, 2m, 1h or 7d.
Duration parse_duration(std::string_view text);

/// The same, but not zero.
Duration parse_period(std::string_view text);

/// A date in UTC, or an RFC 3339 time. This one does not throw.
std::optional<Timestamp> as_time(const std::string& text);
/// One of those, or a duration before now.
Timestamp parse_moment(const std::string& text);

/// Such as 50, which is a second's worth, or 50/s, 10/m or 3/10s.
RateLimit parse_rate(std::string_view text);

/// NAME=VALUE.
Headers::Entry parse_header(std::string_view text);

Ordering parse_ordering(std::string_view text);
Backoff parse_backoff(std::string_view text);

}  // namespace ferry::cli
