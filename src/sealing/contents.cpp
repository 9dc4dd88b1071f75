#include "sealing/contents.hpp"

#include <array>
#include <cstdint>
#include <unordered_set>
#include <utility>

#include <boost/endian/conversion.hpp>
#include <simdjson.h>

#include <ferry/sealer.hpp>

#include "codec/json_writer.hpp"
#include "core/base64.hpp"
#include "core/text.hpp"

namespace ferry::sealing {
namespace {

constexpr std::size_t length_bytes = 4;

void require_shape(bool well_formed) {
  if (!well_formed) {
    throw BrokenSeal("the seal opens, but does not hold a JSON object of text headers and a body");
  }
}

void append_sized(std::string& out, std::string_view bytes) {
  std::array<unsigned char, length_bytes> length{};
  boost::endian::store_big_u32(length.data(), static_cast<std::uint32_t>(bytes.size()));
  out.append(length.begin(), length.end()).append(bytes);
}

std::string_view take_sized(std::string_view& rest) {
  require_shape(rest.size() >= length_bytes);
  const auto size =
      boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(rest.data()));
  require_shape(rest.size() - length_bytes >= size);
  const auto bytes = rest.substr(length_bytes, size);
  rest.remove_prefix(length_bytes + size);
  return bytes;
}

std::string write_exact(const Headers& headers) {
  std::string bytes;
  for (const auto& [name, value, native] : headers) {
    append_sized(bytes, name);
    append_sized(bytes, value);
    append_sized(bytes, native);
  }
  return core::to_base64(bytes);
}

Headers read_exact(std::string_view text) {
  const auto bytes = core::from_base64(text);
  require_shape(bytes.has_value());
  Headers headers;
  for (std::string_view rest = *bytes; !rest.empty();) {
    const auto name = take_sized(rest);
    const auto value = take_sized(rest);
    headers.add(std::string(name), std::string(value), std::string(take_sized(rest)));
  }
  return headers;
}

std::string write_json(const Headers& headers, std::string_view exact_name) {
  codec::Writer json(1);
  std::unordered_set<std::string_view> taken{exact_name};
  bool lossy = false;
  json.open('{');
  for (const auto& [name, value, native] : headers) {
    const bool fits = core::is_utf8(name) && core::is_utf8(value) && taken.insert(name).second;
    lossy = lossy || !fits || !native.empty();
    if (!fits) continue;
    json.key(name);
    json.text(value);
  }
  if (lossy) {
    json.key(exact_name);
    json.text(write_exact(headers));
  }
  json.close('}');
  return std::move(json).finish();
}

Headers read_json(std::string_view json, std::string_view exact_name) {
  simdjson::dom::parser parser;
  simdjson::dom::object members;
  require_shape(parser.parse(json.data(), json.size()).get(members) == simdjson::SUCCESS);
  Headers headers;
  for (const auto [name, member] : members) {
    std::string_view value;
    require_shape(member.get(value) == simdjson::SUCCESS);
    if (name == exact_name) return read_exact(value);
    headers.add(std::string(name), std::string(value));
  }
  return headers;
}

}  // namespace

std::string pack(const Headers& headers, std::string_view body, std::string_view exact_name) {
  std::string plaintext;
  append_sized(plaintext, write_json(headers, exact_name));
  plaintext += body;
  return plaintext;
}

Contents unpack(std::string plaintext, std::string_view exact_name) {
  std::string_view rest = plaintext;
  Headers headers = read_json(take_sized(rest), exact_name);
  plaintext.erase(0, plaintext.size() - rest.size());
  return {std::move(headers), std::move(plaintext)};
}

}  // namespace ferry::sealing
