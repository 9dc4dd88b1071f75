#pragma once

// Reads back the lines that `dlq export` writes (see dlq/json_lines.cpp).

#include <cstddef>
#include <string_view>

#include <ferry/limits.hpp>

#include "publish/request.hpp"

namespace ferry::cli {

/// Whether the line has the field that marks an export. Throws `BadInput` if it is not JSON.
bool is_exported(std::string_view line);
/// The same for an unedited line that has not all been read.
bool starts_an_export(std::string_view start);

std::size_t longest_exported_line(const Limits& limits);

/// The message that a line describes, changed as the flags say. Throws `BadInput`.
Outgoing exported_message(std::string_view line, const PublishRequest& request);

}  // namespace ferry::cli
