#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include <ferry/consumer_definition.hpp>
#include <ferry/detail/checked_retry.hpp>
#include <ferry/detail/mistakes.hpp>
#include <ferry/detail/name.hpp>
#include <ferry/detail/runners.hpp>
#include <ferry/detail/signature.hpp>

namespace ferry {

/// A handler's parameter for one header: the first of exactly this name, else the first that
/// differs only in case. It is a view, valid until the attempt ends.
template <detail::Name HeaderName>
struct Header : std::optional<std::string_view> {
  /// Any type with such a function can be a parameter. If it also has a static
  /// `check_consumer(const ConsumerOptions&)`, that may throw `ConfigError` at the start.
  static Header from_message(const Message& message) {
    return {message.headers().get(HeaderName.view())};
  }
};

namespace detail {

template <Name... Types>
inline constexpr auto handler_name = Name("(default handler)");
template <Name First, Name... Others>
inline constexpr auto handler_name<First, Others...> = First;

template <class Function>
struct HandlerParts {
  std::shared_ptr<Function> function;
  std::optional<Retry> retry{};
  std::optional<Duration> timeout{};
  std::optional<Versions> versions{};
  Batching batching{};
  Runner<typename SignatureOf<Function>::Result> runner{};
};

template <class From>
struct Assembler;

}  // namespace detail

/// What `ferry::on` makes. Copies share the function.
template <class Function, bool HasRetry, detail::Name... Types>
class [[nodiscard]] Handler {
 public:
  explicit Handler(detail::HandlerParts<Function> parts) : parts_(std::move(parts)) {}

  /// Takes the fields of `Retry`, as in `.retry({.attempts = 5})`. The compiler checks literals.
  Handler<Function, true, Types...> retry(const detail::CheckedRetry& policy) const {
    return retry(policy.policy());
  }
  template <std::same_as<Retry> Policy>
  Handler<Function, true, Types...> retry(Policy policy) const {
    if constexpr (HasRetry) detail::report<detail::Mistake::two_retries, name>();
    auto changed = parts_;
    changed.retry = std::move(policy);
    return Handler<Function, true, Types...>(std::move(changed));
  }

  /// After this long the handler's stop token fires. It keeps its slot until it returns.
  Handler timeout(Duration duration) const {
    auto changed = parts_;
    changed.timeout = duration;
    return Handler(std::move(changed));
  }

  Handler versions(Versions taken) const {
    auto changed = parts_;
    changed.versions = taken;
    return Handler(std::move(changed));
  }

  /// For a handler that takes a `Batch`.
  Handler batch(Batching batching) const {
    if constexpr (!detail::takes_batch<detail::SignatureOf<Function>>) {
      detail::report<detail::Mistake::not_a_batch, name>();
    }
    auto changed = parts_;
    changed.batching = batching;
    return Handler(std::move(changed));
  }

  /// Runs a coroutine handler on an Asio executor, which must keep running until the app is gone.
  template <class Executor>
  Handler run_on([[maybe_unused]] const Executor& executor) const {
    auto changed = parts_;
    if constexpr (requires { changed.runner.executor; }) {
      changed.runner.executor = executor;
    } else {
      detail::report<detail::Mistake::not_a_coroutine, name>();
    }
    return Handler(std::move(changed));
  }

 private:
  template <class From>
  friend struct detail::Assembler;

  static constexpr auto name = detail::handler_name<Types...>;

  detail::HandlerParts<Function> parts_;
};

/// A handler for these types, or patterns in which `*` matches any text. With none, it is the
/// default handler. With a concurrency above 1, it is called from several threads at once.
/// A member function with no object runs on the one that a factory makes.
template <detail::Name... Types, class Function>
auto on(Function function) {
  if constexpr (requires { detail::method_signature(function); }) {
    return ferry::on<Types...>(
        detail::unbind(function, decltype(detail::method_signature(function)){}));
  } else {
    return Handler<Function, false, Types...>({std::make_shared<Function>(std::move(function))});
  }
}

/// The same for a member function. A named object must outlive the app; a `shared_ptr` or a
/// temporary is kept.
template <detail::Name... Types, class Method, class Object>
auto on(Method method, Object&& object) {
  return ferry::on<Types...>(detail::bind_member(method, std::forward<Object>(object)));
}

/// What `ferry::on_error` makes.
template <class Function>
struct [[nodiscard]] ErrorHandler {
  std::shared_ptr<Function> function;
};

/// Called when a message will not be tried again. It may take `const Failure&` and
/// `const Message&`, and returns nothing, which dead-letters the message, or a `Disposal`.
template <class Function>
auto on_error(Function function) {
  return ErrorHandler<Function>{std::make_shared<Function>(std::move(function))};
}

template <class Method, class Object>
auto on_error(Method method, Object&& object) {
  return ferry::on_error(detail::bind_member(method, std::forward<Object>(object)));
}

}  // namespace ferry
