#pragma once

#include <cstddef>

namespace ferry {

/// A message past one of these is dead-lettered when it arrives, and refused when it is published.
struct Limits {
  std::size_t body_bytes = std::size_t{16} << 20U;
  std::size_t json_depth = 128;
  std::size_t header_count = 256;
  std::size_t header_bytes = std::size_t{64} << 10U;  ///< All names and values together.
};

}  // namespace ferry
