#include "rig/eventually.hpp"

#include <algorithm>
#include <thread>

namespace ferry::rig {

bool eventually(const std::function<bool()>& condition, std::chrono::milliseconds deadline) {
  using namespace std::chrono_literals;
  const auto end = std::chrono::steady_clock::now() + deadline;
  for (auto pause = 1ms; !condition(); pause = std::min(pause * 2, 20ms)) {
    if (std::chrono::steady_clock::now() >= end) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace ferry::rig
