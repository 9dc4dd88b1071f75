#pragma once

#include <string>
#include <string_view>

#include <ferry/headers.hpp>

// Headers as one column of a table: three netstrings for each, which are its name, its value and
// its native form. Stored rows depend on this.

namespace ferry::core {

std::string encode_headers(const Headers& headers);

/// Adds to `headers`, and returns the end of `bytes` that it could not read, if any.
[[nodiscard]] std::string_view decode_headers(std::string_view bytes, Headers& headers);

}  // namespace ferry::core
