#pragma once

#include <string_view>

#include "json.hpp"
#include "publish/request.hpp"

namespace ferry::cli {

/// Shows `visit` the members of a line. Throws `BadInput`, with advice, if it is not one JSON
/// value.
void scan_line(std::string_view line, const MemberVisitor& visit);

/// The message for one line of JSON Lines: the line's bytes, with the fields that `request` names.
/// Throws `BadInput` with the cause, which never quotes the line.
Outgoing message_for_line(std::string_view line, const PublishRequest& request);

}  // namespace ferry::cli
