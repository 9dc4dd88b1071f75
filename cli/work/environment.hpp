#pragma once

#include <string>
#include <vector>

#include <ferry/message.hpp>

namespace ferry::cli {

/// This process's environment as NAME=VALUE entries, with the variables that describe `message`.
/// Throws `NonRetryable` if one of them is too long for the system.
std::vector<std::string> environment_for(const Message& message);

}  // namespace ferry::cli
