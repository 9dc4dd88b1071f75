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

/// A JSON string in plain ASCII, with U+FFFD in place of bytes that are not UTF-8.
std::string json_string(std::string_view bytes);

/// A JSON object with the first value of each name.
std::string json_object(const Headers& headers);

/// A value that lies in an object. One that holds others is shown before them.
struct JsonMember {
  enum class Kind { null, boolean, number, string, object, array };

  std::string_view path;  ///< Such as `customer.id`.
  std::string_view name;  ///< The last part of that, which may have dots of its own.
  std::size_t depth;      ///< How many objects it lies in.
  bool in_array;
  Kind kind;
  std::string_view text;  ///< A number's is as it was written, but 7.0 gives 7.

  [[nodiscard]] bool is_text() const { return kind == Kind::string || kind == Kind::number; }
};

using MemberVisitor = std::function<void(const JsonMember&)>;

/// Checks that `text` is one JSON value, and shows `visit` its members. If it is not, returns the
/// offset of the first wrong byte, which is the text's size if the value is unfinished.
std::optional<std::size_t> scan_json(std::string_view text, const MemberVisitor& visit);

}  // namespace ferry::cli
