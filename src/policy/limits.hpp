#pragma once

#include <optional>
#include <string>

#include <ferry/envelope.hpp>
#include <ferry/limits.hpp>

#include "core/wire.hpp"

namespace ferry::policy {

/// Names the limit that `message` is past, if any. What a retry or a redrive adds is not
/// counted, so that a message which was within the limits stays so.
std::optional<std::string> excess(const Envelope& message, const Limits& limits,
                                  const core::WireNames& names);

}  // namespace ferry::policy
