#pragma once

#include <memory>
#include <span>
#include <vector>

#include <ferry/detail/parameters.hpp>

// How a definition calls a typed handler.

namespace ferry::detail {

/// For handlers that return `Result`. <ferry/asio.hpp> adds coroutines.
template <class Result>
struct Runner {
  using Value = Result;
  static constexpr bool suspends = false;

  template <class From, class Function>
  void install(HandlerDefinition& definition, const From& from,
               const std::shared_ptr<Function>& function) const {
    definition.run = [from, function](const Message& message) {
      if constexpr (std::is_void_v<Result>) {
        from.call(*function, message, SignatureOf<Function>{});
        return Outcome::ack();
      } else {
        return From::outcome_of(from.call(*function, message, SignatureOf<Function>{}), message);
      }
    };
  }
};

template <class Signature>
inline constexpr bool takes_batch = false;
template <class Result, class... Parameters>
inline constexpr bool takes_batch<Signature<Result, Parameters...>> =
    (is_batch<std::remove_cvref_t<Parameters>> || ...);

template <class From>
struct BatchRunner {
  using Messages = std::span<const Message* const>;

  template <class Payload>
  static void admit(const Message& message, std::type_identity<Batch<Payload>> /*parameter*/) {
    From::template decode_once<Payload>(message);
  }
  template <class Other>
  static void admit(const Message& /*message*/, std::type_identity<Other> /*parameter*/) {}

  template <class Payload>
  Batch<Payload> supply(Messages messages, std::type_identity<Batch<Payload>> /*parameter*/) const {
    Batch<Payload> batch;
    batch.reserve(messages.size());
    for (const Message* message : messages) {
      batch.push_back({From::template decode_once<Payload>(*message), *message});
    }
    return batch;
  }
  template <class Other>
  decltype(auto) supply(Messages messages, std::type_identity<Other> /*parameter*/) const {
    return from.template supply<Other>(*messages.front());
  }

  template <class Function, class Result, class... Parameters>
  BatchDefinition define(const std::shared_ptr<Function>& function, Batching batching,
                         Signature<Result, Parameters...> /*signature*/) const {
    const auto admit_one = [](const Message& message) {
      (admit(message, std::type_identity<std::remove_cvref_t<Parameters>>{}), ...);
    };
    const auto run = [runner = *this, function](Messages messages) -> std::vector<Outcome> {
      const auto call = [&] {
        return (*function)(
            runner.supply(messages, std::type_identity<std::remove_cvref_t<Parameters>>{})...);
      };
      if constexpr (std::is_void_v<Result>) {
        call();
        return {messages.size(), Outcome::ack()};
      } else if constexpr (std::same_as<Result, Outcome>) {
        return {messages.size(), call()};
      } else {
        return call();
      }
    };
    return {batching, admit_one, run};
  }

  From from;
};

}  // namespace ferry::detail
