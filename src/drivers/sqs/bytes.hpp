#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ferry::sqs {

std::string to_base64(std::string_view bytes);
/// Nothing if `text` is not base64.
std::optional<std::string> from_base64(std::string_view text);

std::string sha256(std::string_view bytes);

/// Whether SQS accepts these bytes as a body or a string attribute.
bool is_sqs_text(std::string_view bytes);

/// Whether every character is printable ASCII other than a space.
bool is_graphic(std::string_view text);

std::string_view trim(std::string_view text);

}  // namespace ferry::sqs
