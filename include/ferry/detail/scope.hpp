#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <ferry/hooks.hpp>

namespace ferry::detail {

/// Objects that live as long as an attempt, or as a worker, and go in the reverse of their making.
/// One thread at a time uses it.
class Scope {
 public:
  static Scope& of(const Message& message);
  static Scope& of_this_worker();
  /// Has `finish` called after the handler, and before the error handler and the hooks.
  static void before_settling(const Message& message, Hooks::AfterDelivery finish);

  Scope() = default;
  ~Scope() { clear(); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  /// Null if nothing is kept under `key`.
  [[nodiscard]] void* find(const void* key) const;

  /// `T` need not be movable.
  template <class T, class Make>
  T& keep(const void* key, Make make) {
    Owner object(new T(make()), [](void* made) { delete static_cast<T*>(made); });
    return *static_cast<T*>(objects_.emplace_back(key, std::move(object)).second.get());
  }

  [[nodiscard]] bool empty() const { return objects_.empty(); }
  void clear();

 private:
  using Owner = std::unique_ptr<void, void (*)(void*)>;

  std::vector<std::pair<const void*, Owner>> objects_;
};

}  // namespace ferry::detail
