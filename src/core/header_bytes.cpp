#include "core/header_bytes.hpp"

#include <utility>

#include "core/wire.hpp"

namespace ferry::core {
namespace {

void append_netstring(std::string& bytes, std::string_view field) {
  bytes.append(std::to_string(field.size())).append(1, ':').append(field).append(1, ',');
}

bool take_netstring(std::string_view& bytes, std::string& field) {
  const auto colon = bytes.find(':');
  if (colon == std::string_view::npos) return false;
  const auto size = parse_integer(bytes.substr(0, colon)).value_or(-1);
  bytes.remove_prefix(colon + 1);
  if (size < 0 || size >= std::ssize(bytes) || bytes[size] != ',') return false;
  field = bytes.substr(0, size);
  bytes.remove_prefix(size + 1);
  return true;
}

}  // namespace

std::string encode_headers(const Headers& headers) {
  std::string bytes;
  for (const auto& header : headers) {
    append_netstring(bytes, header.name);
    append_netstring(bytes, header.value);
    append_netstring(bytes, header.native);
  }
  return bytes;
}

std::string_view decode_headers(std::string_view bytes, Headers& headers) {
  while (!bytes.empty()) {
    const auto rest = bytes;
    Headers::Entry header;
    if (!take_netstring(bytes, header.name) || !take_netstring(bytes, header.value) ||
        !take_netstring(bytes, header.native)) {
      return rest;
    }
    headers.add(std::move(header.name), std::move(header.value), std::move(header.native));
  }
  return {};
}

}  // namespace ferry::core
