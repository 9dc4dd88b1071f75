#include "engine/gate.hpp"

#include <utility>

namespace ferry::engine {

bool Gate::enter(std::function<void()> granted) {
  const std::lock_guard lock(mutex_);
  if (free_ == 0) {
    queue_.push_back(std::move(granted));
    return false;
  }
  --free_;
  return true;
}

void Gate::leave() {
  std::unique_lock lock(mutex_);
  if (queue_.empty()) {
    ++free_;
    return;
  }
  const auto granted = std::move(queue_.front());
  queue_.pop_front();
  lock.unlock();
  granted();
}

}  // namespace ferry::engine
