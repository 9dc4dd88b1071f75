#pragma once

#include <string>

#include <ferry/dead_letter.hpp>

#include "tokens.hpp"

namespace ferry::cli {

/// All of one dead letter, for a person to read. Safe on a terminal.
std::string page_of(const DeadLetter& letter, const Tokens& tokens, const std::string& prefix);

}  // namespace ferry::cli
