#pragma once

#include <memory>
#include <utility>

#include <ferry/detail/signature.hpp>

// Factories for a handler's parameters. Give them to `consume`, beside its handlers. An object is
// made when a handler first needs it, and a factory that throws fails that attempt.

namespace ferry {

namespace detail {

enum class Lifetime { message, worker };

template <class T>
struct Pointee : std::type_identity<T> {};
template <class T, class Deleter>
struct Pointee<std::unique_ptr<T, Deleter>> : std::type_identity<T> {};
template <class T>
struct Pointee<std::shared_ptr<T>> : std::type_identity<T> {};

}  // namespace detail

/// What `ferry::per_message` and `ferry::per_worker` make. Copies share the function.
template <class Function, detail::Lifetime Lives>
struct [[nodiscard]] Factory {
  using Signature = detail::SignatureOf<Function>;
  using Made = std::remove_cv_t<typename Signature::Result>;
  using Object = std::remove_cv_t<typename detail::Pointee<Made>::type>;
  static constexpr detail::Lifetime lifetime = Lives;

  std::shared_ptr<Function> function;
};

/// Makes an object for one attempt, from whatever a handler may take. If the object has a member
/// `void finish(const ferry::DeliveryResult&)`, that is called before the message is settled, and
/// if it throws, a success becomes a failed attempt. Objects finish, and are then destroyed, in the
/// reverse of their making.
template <class Function>
auto per_message(Function function) {
  return Factory<Function, detail::Lifetime::message>{
      std::make_shared<Function>(std::move(function))};
}

/// Makes an object for each of a consumer's threads, which destroys it when the consumer has
/// stopped. The function may take what other `per_worker` factories make.
template <class Function>
auto per_worker(Function function) {
  return Factory<Function, detail::Lifetime::worker>{
      std::make_shared<Function>(std::move(function))};
}

}  // namespace ferry
