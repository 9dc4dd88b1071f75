#pragma once

#include <optional>
#include <string>

namespace ferry::core {

/// A variable's value without the space around it, or nothing if it is unset. A blank one is
/// usually a deployment's failed substitution, so it throws `ConfigError`.
std::optional<std::string> setting_from_environment(const char* name);

}  // namespace ferry::core
