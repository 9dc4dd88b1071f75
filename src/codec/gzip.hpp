#pragma once

#include <string>
#include <string_view>

#include <ferry/limits.hpp>

namespace ferry::codec {

/// Throws `DecodeError` if `packed` is corrupt, or as soon as it expands past the body limit.
std::string gunzip(std::string_view packed, const Limits& limits);

}  // namespace ferry::codec
