#include "policy/limits.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace ferry::policy {
namespace {

std::string past(const char* what, std::size_t size, const char* option, std::size_t limit) {
  return "the message has " + std::to_string(size) + " " + what + ", and limits." + option +
         " is " + std::to_string(limit);
}

/// Most brokers carry these as headers. Ferry adds some on the way, so each counts by itself.
std::optional<std::string> long_field(const Envelope& message, std::size_t limit) {
  for (const auto& [what, size] : {std::pair{"bytes of id", message.id.size()},
                                   {"bytes of type", message.type.size()},
                                   {"bytes of key", message.key ? message.key->size() : 0},
                                   {"bytes of content type", message.content_type.size()},
                                   {"bytes of content encoding", message.content_encoding.size()},
                                   {"bytes of correlation id", message.correlation_id.size()},
                                   {"bytes of reply address", message.reply_to.size()}}) {
    if (size > limit) return past(what, size, "header_bytes", limit);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> excess(const Envelope& message, const Limits& limits,
                                  const core::WireNames& names) {
  if (message.body.size() > limits.body_bytes) {
    return past("bytes of body", message.body.size(), "body_bytes", limits.body_bytes);
  }
  std::size_t count = 0;
  std::size_t bytes = 0;
  // Any producer can use these names, so only one short header of each is taken for Ferry's.
  constexpr std::size_t longest_count = 10;
  std::array uncounted{&names.attempt, &names.made_up_id, &names.redrives};
  for (const Headers::Entry& header : message.headers) {
    auto* const own = std::ranges::find_if(uncounted, [&](const std::string* name) {
      return name != nullptr && *name == header.name;
    });
    if (own != uncounted.end() && header.value.size() <= longest_count) {
      *own = nullptr;
      continue;
    }
    ++count;
    bytes += header.name.size() + header.value.size();
  }
  if (count > limits.header_count)
    return past("headers", count, "header_count", limits.header_count);
  if (bytes > limits.header_bytes) {
    return past("bytes of headers", bytes, "header_bytes", limits.header_bytes);
  }
  return long_field(message, limits.header_bytes);
}

}  // namespace ferry::policy
