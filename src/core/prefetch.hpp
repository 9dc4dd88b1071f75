#pragma once

#include <algorithm>
#include <cstddef>

namespace ferry::core {

/// Starts loading the first bytes of something that another core wrote, or that has waited long.
inline void prefetch(const void* start, std::size_t size) {
  constexpr std::size_t cache_line = 64;
  constexpr std::size_t most = 8 * cache_line;  // The hardware follows a longer read by itself.
  for (std::size_t offset = 0; offset < std::min(size, most); offset += cache_line) {
    __builtin_prefetch(static_cast<const char*>(start) + offset);
  }
}

}  // namespace ferry::core
