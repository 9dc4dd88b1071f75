#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <ferry/envelope.hpp>

#include "drivers/sqlite/database.hpp"

// How an envelope's fields are held in columns.

namespace ferry::sqlite {

/// Starts a query whose rows `read_envelope` understands.
inline const std::string select_messages = R"(
  SELECT messages.id AS id, deliveries, key, message_id, type, content_type, content_encoding,
         correlation_id, reply_to, timestamp, headers, body)";
inline constexpr int id_column = 0;
inline constexpr int deliveries_column = 1;

Envelope read_envelope(const Rows& row);

/// What cannot be read, after an edit by hand, is kept as a header named `unreadable-headers`.
Headers decode_headers(std::string_view bytes);

/// Stored times are Unix milliseconds: the only clock that outlasts a reboot.
std::int64_t time_now();
/// Rounded up, so that a delay is never cut short.
std::int64_t time_after(Duration delay);

}  // namespace ferry::sqlite
