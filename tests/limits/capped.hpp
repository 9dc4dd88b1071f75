#pragma once

#include <cstdlib>
#include <exception>
#include <fstream>
#include <functional>
#include <iostream>
#include <string>

#include <gmock/gmock.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

namespace ferry::test {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20U;

using Action = std::function<std::string()>;

/// Prints what `action` returns or throws, with `room` bytes of address space to do it in.
[[noreturn]] inline void run_capped(std::size_t room, const Action& action) {
  constexpr unsigned patience_seconds = 120;
  ::alarm(patience_seconds);
  ::mallopt(M_ARENA_MAX, 1);  // Each thread's own would take 64 MiB of the room.
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t most = pages * ::getpagesize() + room;
  const rlimit cap{most, most};
  if (pages == 0 || ::setrlimit(RLIMIT_AS, &cap) != 0) std::_Exit(1);
  try {
    std::cerr << action();
  } catch (const std::exception& error) {
    std::cerr << error.what();
  }
  std::_Exit(0);
}

/// Runs `action` in a child process, whose memory is capped.
inline void expect_capped(const Action& action, const std::string& says,
                          std::size_t room = 128 * mebibyte) {
  EXPECT_EXIT(run_capped(room, action), ::testing::ExitedWithCode(0), ::testing::HasSubstr(says));
}

inline std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  all.reserve(text.size() * times);
  while (times-- > 0) all += text;
  return all;
}

}  // namespace ferry::test
