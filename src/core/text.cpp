#include "core/text.hpp"

#include <algorithm>
#include <locale>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/locale/utf.hpp>

#include <ferry/log.hpp>

namespace ferry {
namespace {

namespace utf = boost::locale::utf;

/// Includes the C1 range, which some terminals obey, and the marks that break or reorder a line.
bool is_control(utf::code_point point) {
  return point < 0x20 || (point >= 0x7F && point < 0xA0) || (point >= 0x2028 && point <= 0x202E) ||
         (point >= 0x2066 && point <= 0x2069);
}

void append_escaped(std::string& out, char byte) {
  static constexpr std::string_view digits = "0123456789abcdef";
  const auto value = static_cast<unsigned char>(byte);
  if (byte == '\n') {
    out += "\\n";
  } else if (byte == '\t') {
    out += "\\t";
  } else {
    out += {'\\', 'x', digits[value >> 4U], digits[value & 0xFU]};
  }
}

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* next = at;
    const auto point = utf::utf_traits<char>::decode(next, text.end());
    if (point == utf::illegal || point == utf::incomplete || is_control(point)) {
      append_escaped(out, *at++);
    } else {
      out.append(at, next);
      at = next;
    }
  }
  return out;
}

namespace core {

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  // The plain comparison first: the other looks up a facet for every letter.
  return left.size() == right.size() &&
         (left == right || boost::iequals(left, right, std::locale::classic()));
}

bool is_utf8(std::string_view bytes) {
  for (const auto* at = bytes.begin(); at != bytes.end();) {
    const auto point = utf::utf_traits<char>::decode(at, bytes.end());
    if (point == utf::illegal || point == utf::incomplete) return false;
  }
  return true;
}

std::string_view truncate(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  while (max_bytes > 0 && utf::utf_traits<char>::is_trail(text[max_bytes])) --max_bytes;
  return text.substr(0, max_bytes);
}

std::string quote(std::string_view name) {
  const auto shown = truncate(name, 200);
  return '"' + printable(shown) + (shown.size() < name.size() ? "...\"" : "\"");
}

std::string describe(Duration duration) {
  const auto count = duration.count();
  if (count == 0 || count % 1000 != 0) return std::to_string(count) + "ms";
  if (count % 60'000 != 0) return std::to_string(count / 1000) + "s";
  if (count % 3'600'000 != 0) return std::to_string(count / 60'000) + "min";
  return std::to_string(count / 3'600'000) + "h";
}

}  // namespace core
}  // namespace ferry
