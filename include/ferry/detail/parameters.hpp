#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>

#include <ferry/consumer_definition.hpp>
#include <ferry/contract.hpp>
#include <ferry/detail/signature.hpp>
#include <ferry/message.hpp>

// How a handler's parameters are filled from a message, and how it is then called.

namespace ferry::detail {

template <class T>
concept FromMessage = requires(const Message& message) {
  { T::from_message(message) } -> std::same_as<T>;
};

/// Whatever Ferry does not know as something else is the payload.
template <class Parameter, class Plain = std::remove_cvref_t<Parameter>>
concept IsPayload = !OneOf<Plain, Message, Headers, std::stop_token> && !FromMessage<Plain>;

template <class T>
struct WithoutOptional : std::type_identity<T> {};
template <class T>
struct WithoutOptional<std::optional<T>> : std::type_identity<T> {};

template <class Parameter>
using PayloadOf = typename WithoutOptional<std::remove_cvref_t<Parameter>>::type;

/// The events of a consumer's contract, if it has one.
template <class... Events>
struct Supplier {
  template <class Payload>
  static constexpr bool in_contract = OneOf<Payload, typename Events::Payload...>;

  /// Events that share a payload may differ in their codec. A type that the contract lacks is read
  /// like the first of them.
  template <class Payload>
  static Payload decode(const Message& message) {
    if constexpr (in_contract<Payload>) {
      Payload (*chosen)(const Envelope&, const Limits&) = nullptr;
      const auto consider = [&]<class Event>(Event*) {
        if constexpr (std::same_as<Payload, typename Event::Payload>) {
          if (chosen == nullptr || message.type() == Event::type.view()) {
            chosen = &ferry::decode<Payload, typename Event::Codec>;
          }
        }
      };
      (consider(static_cast<Events*>(nullptr)), ...);
      return chosen(message.envelope(), message.limits());
    } else {
      return ferry::decode<Payload>(message.envelope(), message.limits());
    }
  }

  template <class Parameter, class Plain = std::remove_cvref_t<Parameter>>
  static decltype(auto) supply(const Message& message) {
    if constexpr (std::same_as<Plain, Message>) {
      return message;
    } else if constexpr (std::same_as<Plain, Headers>) {
      return message.headers();
    } else if constexpr (std::same_as<Plain, std::stop_token>) {
      return message.stop_token();
    } else if constexpr (FromMessage<Plain>) {
      return Plain::from_message(message);
    } else if constexpr (Optional<Plain>) {
      return message.envelope().tombstone ? Plain() : Plain(decode<PayloadOf<Plain>>(message));
    } else {
      return decode<Plain>(message);
    }
  }
};

/// Whether what `supply` gives can be passed as `Parameter`.
template <class Parameter, class Plain = std::remove_cvref_t<Parameter>>
concept Passable =
    std::is_convertible_v<std::conditional_t<OneOf<Plain, Message, Headers>, const Plain&, Plain>,
                          Parameter>;

/// Makes a definition call handlers that return `Result`. <ferry/asio.hpp> adds coroutines.
template <class Result>
struct Runner {
  static constexpr bool supported = OneOf<Result, void, Outcome>;

  template <class From, class Function, class... Parameters>
  void install(HandlerDefinition& definition, const std::shared_ptr<Function>& function,
               Signature<Result, Parameters...> /*signature*/) const {
    definition.run = [function]([[maybe_unused]] const Message& message) {
      if constexpr (std::is_void_v<Result>) {
        (*function)(From::template supply<Parameters>(message)...);
        return Outcome::ack();
      } else {
        return (*function)(From::template supply<Parameters>(message)...);
      }
    };
  }
};

}  // namespace ferry::detail
