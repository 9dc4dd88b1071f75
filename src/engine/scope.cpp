#include <ferry/detail/scope.hpp>

#include "engine/job.hpp"

namespace ferry::detail {

Scope& Scope::of(const Message& message) {
  return message.job_.objects;
}

/// A worker is a thread that serves one consumer, and ends before the app is gone.
Scope& Scope::of_this_worker() {
  thread_local Scope scope;
  return scope;
}

void Scope::before_settling(const Message& message, Hooks::AfterDelivery finish) {
  message.job_.finishers.push_back(std::move(finish));
}

void* Scope::find(const void* key) const {
  for (const auto& [kept_key, object] : objects_) {
    if (kept_key == key) return object.get();
  }
  return nullptr;
}

void Scope::clear() {
  while (!objects_.empty()) objects_.pop_back();
}

}  // namespace ferry::detail
