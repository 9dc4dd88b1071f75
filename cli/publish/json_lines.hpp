#pragma once

#include <string_view>

#include "commands.hpp"

namespace ferry::cli {

/// The message for one line of JSON Lines: the line's bytes, with the fields that `request` names.
/// Throws `BadInput` with the cause, which never quotes the line.
Outgoing message_for_line(std::string_view line, const PublishRequest& request);

}  // namespace ferry::cli
