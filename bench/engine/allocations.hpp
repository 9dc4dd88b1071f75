#pragma once

#include <cstddef>

namespace ferry::bench {

/// How often any thread has called glibc's allocator, whether through `new` or not.
std::size_t allocations();

}  // namespace ferry::bench
