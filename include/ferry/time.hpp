#pragma once

#include <chrono>

namespace ferry {

using Duration = std::chrono::milliseconds;
using Deadline = std::chrono::steady_clock::time_point;
using Timestamp = std::chrono::sys_time<std::chrono::milliseconds>;

/// The longest delay or timeout that Ferry accepts. Adding it to a clock cannot overflow.
inline constexpr Duration forever = std::chrono::hours(24 * 365 * 100);

}  // namespace ferry
