#pragma once

// Each of these adds a command, with its flags, to the tool.

#include <stdexcept>
#include <string>
#include <vector>

#include "command_line.hpp"

namespace ferry::cli {

/// Ends `publish` on bad input, and is how a command of `work` says the same of its message.
inline constexpr int exit_bad_data = 65;
inline constexpr int exit_not_found = 66;
inline constexpr int exit_io_error = 74;

/// What `publish` was given to read cannot be published.
class BadInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void add_declare(Verb tool);
void add_publish(Verb tool);
/// `words` are what followed `--`.
void add_work(Verb tool, std::vector<std::string> words);
void add_stats(Verb tool);
void add_dlq(Verb tool);
void add_outbox(Verb tool);

}  // namespace ferry::cli
