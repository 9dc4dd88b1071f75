#pragma once

#include <string>
#include <vector>

namespace ferry::cli {

/// Reads the arguments that follow the program's name, runs the command that they ask for, and
/// returns its exit code. Throws `ConfigError` if they are wrong.
int run_command_line(std::vector<std::string> arguments);

}  // namespace ferry::cli
