#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>

namespace ferry::engine {

/// The app-wide cap on running handlers. Permits go to consumers in the order that they asked.
class Gate {
 public:
  explicit Gate(std::size_t permits) : free_(permits) {}

  /// Takes a permit, or else returns false and calls `granted` once one has been taken for it.
  bool enter(std::function<void()> granted);
  /// Gives a permit up. It may call another's `granted`, so hold no lock.
  void leave();

 private:
  std::mutex mutex_;
  std::size_t free_;
  std::deque<std::function<void()>> queue_;
};

}  // namespace ferry::engine
