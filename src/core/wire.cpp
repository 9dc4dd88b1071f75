#include "core/wire.hpp"

#include <charconv>
#include <utility>

#include "core/text.hpp"

namespace ferry::core {
namespace {

/// Fills an empty field. A second header for the same field stays a header, so nothing is lost.
bool fill(std::string& field, std::string_view value) {
  if (!field.empty() || value.empty()) return false;
  field = value;
  return true;
}

bool lift_text(Envelope& message, std::string_view name, std::string_view value,
               const WireNames& names) {
  if (name == names.id) return fill(message.id, value);
  if (name == names.type) return fill(message.type, value);
  if (name == names.correlation_id) return fill(message.correlation_id, value);
  if (name == names.reply_to) return fill(message.reply_to, value);
  if (equal_ignoring_case(name, names.content_type)) return fill(message.content_type, value);
  if (equal_ignoring_case(name, names.content_encoding)) {
    return fill(message.content_encoding, value);
  }
  return false;
}

bool lift_optional(Envelope& message, std::string_view name, std::string_view value,
                   const WireNames& names, NativeFields native) {
  if (!native.key && name == names.key && !message.key) {
    message.key = value;
    return true;
  }
  if (!native.timestamp && name == names.timestamp) {
    const auto time = parse_timestamp(value);
    if (time) message.timestamp = time;
    return time.has_value();
  }
  if (!native.tombstone && name == names.tombstone && message.body.empty()) {
    message.tombstone = true;
    return true;
  }
  return false;
}

}  // namespace

WireNames::WireNames(std::string header_prefix) : prefix(std::move(header_prefix)) {}

void flatten(
    const Envelope& message, const WireNames& names, NativeFields native,
    const std::function<void(std::string_view, std::string_view, std::string_view)>& visit) {
  const auto add_if_given = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) visit(name, value, {});
  };
  add_if_given(names.id, message.id);
  add_if_given(names.type, message.type);
  add_if_given(names.content_type, message.content_type);
  add_if_given(names.content_encoding, message.content_encoding);
  add_if_given(names.correlation_id, message.correlation_id);
  add_if_given(names.reply_to, message.reply_to);
  if (!native.key && message.key) visit(names.key, *message.key, {});
  if (!native.timestamp && message.timestamp)
    visit(names.timestamp, to_wire(*message.timestamp), {});
  if (!native.tombstone && message.tombstone) visit(names.tombstone, "1", {});
  for (const auto& header : message.headers) visit(header.name, header.value, header.native);
}

Headers flatten(const Envelope& message, const WireNames& names, NativeFields native) {
  Headers headers;
  flatten(message, names, native, [&](auto name, auto value, auto form) {
    headers.add(std::string(name), std::string(value), std::string(form));
  });
  return headers;
}

bool lift_header(Envelope& message, std::string_view name, std::string_view value,
                 const WireNames& names, NativeFields native) {
  return lift_text(message, name, value, names) ||
         lift_optional(message, name, value, names, native);
}

void lift(Envelope& message, const WireNames& names, NativeFields native) {
  Headers rest;
  for (const auto& header : message.headers) {
    if (!lift_header(message, header.name, header.value, names, native)) {
      rest.add(header.name, header.value, header.native);
    }
  }
  message.headers = std::move(rest);
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string to_wire(Timestamp time) {
  return std::to_string(time.time_since_epoch().count());
}

std::optional<Timestamp> parse_timestamp(std::string_view text) {
  // Later times overflow the nanosecond clocks that they are compared with.
  constexpr std::int64_t year_2200 = 7'258'118'400'000;
  const auto milliseconds = parse_integer(text);
  if (!milliseconds || *milliseconds < 0 || *milliseconds > year_2200) return std::nullopt;
  return Timestamp(Duration(*milliseconds));
}

}  // namespace ferry::core
