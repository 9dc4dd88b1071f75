#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace ferry::core {

/// All of a file or a pipe. Throws a `ConfigError`, which calls it `what`, such as "the key file",
/// if it cannot be read or is longer than `max_bytes`.
std::string read_file(const std::string& path, std::string_view what, std::size_t max_bytes);

}  // namespace ferry::core
