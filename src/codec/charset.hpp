#pragma once

#include <string>
#include <string_view>

#include <ferry/limits.hpp>

namespace ferry::codec {

/// Whether `name` is a charset that `to_utf8` converts.
bool is_charset(std::string_view name);

/// Throws a `DecodeError` that names the charset, rather than guess or replace anything.
std::string to_utf8(std::string_view bytes, std::string_view charset, const Limits& limits);

}  // namespace ferry::codec
