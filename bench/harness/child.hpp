#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/run.hpp"

namespace ferry::bench {

/// Does `work` in a forked child, which is killed after five minutes. Throws if it fails.
void in_child(const std::function<void()>& work);

/// The same, and brings the sample back.
Sample sample_in_child(const std::function<Sample()>& work);

/// Replaces this process.
[[noreturn]] void execute(std::vector<std::string> command);

[[noreturn]] void throw_errno(const std::string& call);

}  // namespace ferry::bench
