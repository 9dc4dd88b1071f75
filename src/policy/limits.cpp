#include "policy/limits.hpp"

namespace ferry::policy {
namespace {

std::string past(const char* what, std::size_t size, const char* option, std::size_t limit) {
  return "the message has " + std::to_string(size) + " " + what + ", and limits." + option +
         " is " + std::to_string(limit);
}

}  // namespace

std::optional<std::string> excess(const Envelope& message, const Limits& limits,
                                  const core::WireNames& names) {
  if (message.body.size() > limits.body_bytes) {
    return past("bytes of body", message.body.size(), "body_bytes", limits.body_bytes);
  }
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (const Headers::Entry& header : message.headers) {
    if (header.name == names.attempt || header.name == names.made_up_id ||
        header.name == names.redrives) {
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
  return std::nullopt;
}

}  // namespace ferry::policy
