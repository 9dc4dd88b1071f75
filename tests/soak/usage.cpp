#include "soak/usage.hpp"

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include <malloc.h>

namespace ferry::soak {

Usage usage_of(pid_t process) {
  const std::filesystem::path folder = "/proc/" + std::to_string(process);
  Usage usage{.descriptors = std::distance(std::filesystem::directory_iterator(folder / "fd"), {})};
  std::ifstream status{folder / "status"};
  for (std::string word; status >> word;) {
    if (word == "RssAnon:") status >> usage.resident_kib;
    if (word == "Threads:") status >> usage.threads;
  }
  return usage;
}

std::int64_t heap_bytes() {
  const auto heap = ::mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

}  // namespace ferry::soak
