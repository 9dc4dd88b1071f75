#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ferry::core {

/// In the standard alphabet, padded.
std::string to_base64(std::string_view bytes);

/// Nothing if `text` is not base64 in the standard alphabet. Its padding may be left out.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace ferry::core
