#pragma once

// The JSON that the tool writes and reads. Only json.cpp includes nlohmann, which is slow to
// compile.

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <ferry/headers.hpp>

namespace ferry::cli {

bool is_utf8(std::string_view bytes);
std::string base64(std::string_view bytes);

/// A JSON string in plain ASCII, with U+FFFD in place of bytes that are not UTF-8.
std::string json_string(std::string_view bytes);

/// A JSON object with the first value of each name.
std::string json_object(const Headers& headers);

/// Is shown a member that lies in no array: its path, such as `customer.id`, and its text if it
/// is a string or a number. A number's text is as it was written, but 7.0 gives 7.
using MemberVisitor =
    std::function<void(std::string_view path, std::optional<std::string_view> text)>;

/// Checks that `text` is one JSON value, and shows `visit` its members. If it is not, returns the
/// offset of the first wrong byte, which is the text's size if the value is unfinished.
std::optional<std::size_t> scan_json(std::string_view text, const MemberVisitor& visit);

}  // namespace ferry::cli
