#include "drivers/sqlite/rows.hpp"

#include <algorithm>
#include <utility>

#include "core/wire.hpp"

namespace ferry::sqlite {
namespace {

enum Column {
  key = deliveries_column + 1,
  message_id,
  type,
  content_type,
  content_encoding,
  correlation_id,
  reply_to,
  timestamp,
  headers,
  body,
};

void append_netstring(std::string& bytes, std::string_view field) {
  bytes.append(std::to_string(field.size())).append(1, ':').append(field).append(1, ',');
}

bool take_netstring(std::string_view& bytes, std::string& field) {
  const auto colon = bytes.find(':');
  if (colon == std::string_view::npos) return false;
  const auto size = core::parse_integer(bytes.substr(0, colon)).value_or(-1);
  bytes.remove_prefix(colon + 1);
  if (size < 0 || size >= std::ssize(bytes) || bytes[size] != ',') return false;
  field = bytes.substr(0, size);
  bytes.remove_prefix(size + 1);
  return true;
}

}  // namespace

Envelope read_envelope(const Rows& row) {
  Envelope message;
  message.id = row.bytes(message_id);
  if (message.id.empty()) message.id = "row-" + std::to_string(row.integer(id_column));
  message.type = row.bytes(type);
  if (!row.is_null(key)) message.key = row.bytes(key);
  message.tombstone = row.is_null(body);
  message.body = row.bytes(body);
  message.headers = decode_headers(row.bytes(headers));
  message.content_type = row.bytes(content_type);
  message.content_encoding = row.bytes(content_encoding);
  message.correlation_id = row.bytes(correlation_id);
  message.reply_to = row.bytes(reply_to);
  if (!row.is_null(timestamp)) message.timestamp = Timestamp(Duration(row.integer(timestamp)));
  return message;
}

std::string encode_headers(const Headers& headers) {
  std::string bytes;
  for (const auto& header : headers) {
    append_netstring(bytes, header.name);
    append_netstring(bytes, header.value);
    append_netstring(bytes, header.native);
  }
  return bytes;
}

Headers decode_headers(std::string_view bytes) {
  Headers decoded;
  while (!bytes.empty()) {
    const auto rest = bytes;
    Headers::Entry header;
    if (!take_netstring(bytes, header.name) || !take_netstring(bytes, header.value) ||
        !take_netstring(bytes, header.native)) {
      decoded.add("unreadable-headers", std::string(rest));
      break;
    }
    decoded.add(std::move(header.name), std::move(header.value), std::move(header.native));
  }
  return decoded;
}

std::int64_t time_now() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now()).time_since_epoch().count();
}

std::int64_t time_after(Duration delay) {
  return time_now() + 1 + std::min(delay, forever).count();
}

}  // namespace ferry::sqlite
