#include <algorithm>
#include <initializer_list>

#include <ferry/codec.hpp>

#include "codec/common.hpp"
#include "codec/gzip.hpp"
#include "core/text.hpp"

namespace ferry::detail {
namespace {

/// Removes the first part of `list` and returns it, without spaces or quotes around it.
std::string_view take_part(std::string_view& list, std::string_view separators) {
  constexpr std::string_view padding = " \t\"";
  auto part = list.substr(0, list.find_first_of(separators));
  list.remove_prefix(std::min(part.size() + 1, list.size()));
  part.remove_prefix(std::min(part.find_first_not_of(padding), part.size()));
  return part.substr(0, part.find_last_not_of(padding) + 1);
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names,
                             [&](auto other) { return core::equal_ignoring_case(name, other); });
}

bool reads_as_utf8(std::string_view charset) {
  return is_one_of(charset, {"", "utf-8", "utf8", "us-ascii", "ascii"});
}

void require_utf8_charset(std::string_view content_type) {
  if (content_type.find(';') == std::string_view::npos) return;
  while (!content_type.empty()) {
    auto parameter = take_part(content_type, ";");
    if (!core::equal_ignoring_case(take_part(parameter, "="), "charset")) continue;
    if (const auto charset = take_part(parameter, ";"); !reads_as_utf8(charset)) {
      throw DecodeError("the body's charset is " + core::quote(charset) +
                        ", and only UTF-8 is read; take it as ferry::Bytes to convert it yourself");
    }
  }
}

/// Some clients put a charset in the content encoding, alone or as in "gzip:UTF-8".
bool is_gzipped(std::string_view encodings) {
  bool gzipped = false;
  while (!encodings.empty()) {
    const auto encoding = take_part(encodings, ",:");
    if (!gzipped && is_one_of(encoding, {"gzip", "x-gzip"})) {
      gzipped = true;
    } else if (!reads_as_utf8(encoding) && !is_one_of(encoding, {"identity", "binary"})) {
      throw DecodeError("the body's content encoding has " + core::quote(encoding) +
                        ", and only UTF-8 and one layer of gzip are read; take the "
                        "ferry::Message to decode it yourself");
    }
  }
  return gzipped;
}

}  // namespace

void require_within_limit(std::string_view bytes, const Limits& limits) {
  if (bytes.size() > limits.body_bytes) throw DecodeError("the body " + codec::too_large(limits));
}

std::string_view plain_body(const Envelope& message, bool utf8, const Limits& limits,
                            std::string& buffer) {
  if (message.tombstone) {
    throw DecodeError(
        "the message is a tombstone, with no body; take the payload as a std::optional to accept "
        "it");
  }
  if (utf8) require_utf8_charset(message.content_type);
  if (!is_gzipped(message.content_encoding)) return message.body;
  buffer = codec::gunzip(message.body, limits);
  return buffer;
}

}  // namespace ferry::detail
