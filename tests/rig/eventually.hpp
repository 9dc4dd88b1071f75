#pragma once

#include <chrono>
#include <functional>

namespace ferry::rig {

/// How long the rig waits unless told otherwise: only a failing test waits this long.
inline constexpr std::chrono::milliseconds patience = std::chrono::seconds{60};

/// Polls until the condition holds. Returns false if it did not by the deadline.
[[nodiscard]] bool eventually(const std::function<bool()>& condition,
                              std::chrono::milliseconds deadline = patience);

}  // namespace ferry::rig
