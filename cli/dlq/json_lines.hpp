#pragma once

// A dead letter as one line of JSON, whatever bytes it holds.

#include <string>

#include <ferry/dead_letter.hpp>

#include "tokens.hpp"

namespace ferry::cli {

/// For reading: every field is there as text, and tokens are masked.
std::string listed_line(const DeadLetter& letter, const Tokens& tokens);

/// For editing, and then for publish/exported.cpp: each field is there once, and exact. `copy` is
/// what a redrive would send.
std::string exported_line(const DeadLetter& letter, const std::optional<Outgoing>& copy);

}  // namespace ferry::cli
