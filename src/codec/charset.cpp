#include "codec/charset.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>

#include <iconv.h>

#include <ferry/error.hpp>

#include "codec/common.hpp"
#include "core/text.hpp"

namespace ferry::codec {
namespace {

using namespace std::string_view_literals;

struct Closer {
  void operator()(iconv_t converter) const { ::iconv_close(converter); }
};
using Converter = std::unique_ptr<void, Closer>;

Converter converter_from(std::string_view charset) {
  // To iconv, other names mean the process's locale, or ask it to skip bad bytes.
  constexpr auto letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.:"sv;
  if (charset.empty() || charset.size() > 40 ||
      charset.find_first_not_of(letters) != std::string_view::npos) {
    return nullptr;
  }
  iconv_t converter = ::iconv_open("UTF-8", std::string(charset).c_str());
  return Converter(reinterpret_cast<std::intptr_t>(converter) == -1 ? nullptr : converter);
}

/// With no mark, the standard means big-endian by these names, and .NET and iconv little-endian.
bool lacks_byte_order(std::string_view bytes, std::string_view charset) {
  constexpr std::array names{"utf-16", "utf16", "utf-32", "utf32",  "ucs-2",
                             "ucs2",   "ucs-4", "ucs4",   "unicode"};
  constexpr std::array marks{"\xFF\xFE"sv, "\xFE\xFF"sv, "\0\0\xFE\xFF"sv};
  return !bytes.empty() && std::ranges::any_of(names, [&](auto name) {
    return core::equal_ignoring_case(name, charset);
  }) && std::ranges::none_of(marks, [&](auto mark) { return bytes.starts_with(mark); });
}

}  // namespace

bool is_charset(std::string_view name) {
  return converter_from(name) != nullptr;
}

std::string to_utf8(std::string_view bytes, std::string_view charset, const Limits& limits) {
  const auto refusal = [&](const std::string& why) {
    return DecodeError("the body's charset is " + core::quote(charset) + ", " + why);
  };
  const Converter converter = converter_from(charset);
  if (!converter) throw refusal("which is unknown; take it as ferry::Bytes to convert it yourself");
  if (lacks_byte_order(bytes, charset)) {
    throw refusal("and it has no byte-order mark; declare the order, as in UTF-16LE");
  }

  std::string text;
  std::array<char, 16384> chunk{};
  char* input = const_cast<char*>(bytes.data());
  std::size_t unread = bytes.size();
  // The last round has no input, and gives a letter that was held back in case an accent followed.
  for (bool last = false; !last;) {
    last = unread == 0;
    char* output = chunk.data();
    std::size_t room = chunk.size();
    const auto result = ::iconv(converter.get(), last ? nullptr : &input, &unread, &output, &room);
    if (result == static_cast<std::size_t>(-1) && errno != E2BIG) {
      throw refusal("and it is not valid at byte " + std::to_string(bytes.size() - unread));
    }
    text.append(chunk.data(), output);
    if (text.size() > limits.body_bytes) throw refusal("and in UTF-8 it " + too_large(limits));
  }
  constexpr auto swapped_mark = "\xEF\xBF\xBE"sv;
  if (text.starts_with(swapped_mark)) throw refusal("and its byte-order mark says otherwise");
  return text;
}

}  // namespace ferry::codec
