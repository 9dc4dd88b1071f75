#pragma once

#include <cstdint>

#include <unistd.h>

namespace ferry::soak {

/// What a process holds at one moment.
struct Usage {
  /// Leaves out mapped files, whose pages come and go as the kernel likes.
  std::int64_t resident_kib = 0;
  std::int64_t threads = 0;
  std::int64_t descriptors = 0;
};

Usage usage_of(pid_t process = ::getpid());

/// The bytes that this process has allocated and not freed. Unlike resident memory, they do not
/// depend on what it did before. Not for use under a sanitizer, which has its own allocator.
std::int64_t heap_bytes();

}  // namespace ferry::soak
