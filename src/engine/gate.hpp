#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace ferry::engine {

/// Shares something out among an app's consumers. Permits go to consumers in the order that they
/// asked.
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

/// Either may be null, for no limit.
struct Gates {
  std::shared_ptr<Gate> handlers{};  ///< The cap on running handlers.
  /// One trial at a time, or a crash in one would count against the suspect of another.
  std::shared_ptr<Gate> trials{};
};

}  // namespace ferry::engine
