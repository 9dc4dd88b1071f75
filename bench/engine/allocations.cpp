#include "engine/allocations.hpp"

#include <atomic>
#include <cerrno>
#include <cstdlib>

namespace {

std::atomic<std::size_t> allocation_count = 0;

void* counted(void* memory) {
  allocation_count.fetch_add(1, std::memory_order_relaxed);
  return memory;
}

}  // namespace

std::size_t ferry::bench::allocations() {
  return allocation_count;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" {

void* glibc_malloc(std::size_t size) __asm__("__libc_malloc");
void* glibc_calloc(std::size_t count, std::size_t size) __asm__("__libc_calloc");
void* glibc_realloc(void* memory, std::size_t size) __asm__("__libc_realloc");
void* glibc_memalign(std::size_t alignment, std::size_t size) __asm__("__libc_memalign");

void* malloc(std::size_t size) noexcept {
  return counted(glibc_malloc(size));
}

void* calloc(std::size_t count, std::size_t size) noexcept {
  return counted(glibc_calloc(count, size));
}

void* realloc(void* memory, std::size_t size) noexcept {
  return counted(glibc_realloc(memory, size));
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return counted(glibc_memalign(alignment, size));
}

int posix_memalign(void** memory, std::size_t alignment, std::size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory == nullptr ? ENOMEM : 0;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
