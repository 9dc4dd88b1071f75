#include "fuzz/messages.hpp"

#include <tuple>
#include <utility>

#include "fuzz/target.hpp"

namespace ferry::fuzz {

const core::WireNames& wire_names() {
  static const core::WireNames names;
  return names;
}

Envelope message_from(std::string_view input) {
  constexpr char before_native = '\x1E';
  Envelope message{.body = take_part(input)};
  while (!input.empty()) {
    auto name = take_part(input);
    const auto typed_value = take_part(input);
    std::string_view native = typed_value;
    auto value = take_part(native, before_native);
    message.headers.add(std::move(name), std::move(value), std::string(native));
  }
  core::lift(message, wire_names());
  return message;
}

std::vector<std::string> message_seeds() {
  return {parts({"{}", "x-ferry-id", "a", "x-ferry-type", "t", "x-ferry-key", "k", "tenant", "é"}),
          parts({"", "x-ferry-tombstone", "1", "x-ferry-timestamp", "1700000000000"}),
          parts({"\xFF", "Content-Type", "a/b", "content-encoding", "gzip", "via", "", "via", " "}),
          parts({"b", "content-type", "a/b", "Content-Type", "c/d", "n", "1.5\x1EqNumber.float"}),
          parts({"b", "x-ferry-attempt", "2", "x-ferry-redrives", "2147483647",
                 "x-ferry-made-up-id", "1"}),
          parts({"b", "x-ferry-reply-to", "r", "x-ferry-correlation-id", "c", "x-ferry-error",
                 "e\r\n", "x-ferry-failed-at", "1", "x-ferry-attempts", "3"})};
}

bool same_fields(const Envelope& left, const Envelope& right) {
  const auto fields = [](const Envelope& of) {
    return std::tie(of.id, of.type, of.key, of.body, of.tombstone, of.content_type,
                    of.content_encoding, of.correlation_id, of.reply_to, of.timestamp);
  };
  return fields(left) == fields(right);
}

bool same_message(const Envelope& left, const Envelope& right) {
  return same_fields(left, right) && left.headers == right.headers;
}

Envelope without_headers(Envelope message, const std::function<bool(const std::string&)>& named) {
  for (const auto& [name, value, native] : std::exchange(message.headers, {})) {
    if (!named(name)) message.headers.add(name, value, native);
  }
  return message;
}

Envelope untyped(Envelope message) {
  for (const auto& header : std::exchange(message.headers, {})) {
    message.headers.add(header.name, header.value);
  }
  return message;
}

}  // namespace ferry::fuzz
