#pragma once

#include <array>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <ferry/app.hpp>
#include <ferry/contract.hpp>
#include <ferry/detail/checks.hpp>
#include <ferry/handler.hpp>

// Checks typed handlers, and turns them into a `ConsumerDefinition`.

namespace ferry {
namespace detail {

template <Name... Types>
inline constexpr std::array<std::string_view, sizeof...(Types)> type_list{Types.view()...};

template <class Function, class Result, class... Parameters>
consteval Mistake handler_mistake(Signature<Result, Parameters...> /*signature*/) {
  if (!(Passable<Parameters> && ...) || (0 + ... + int{IsPayload<Parameters>}) > 1) {
    return Mistake::unsupplied_parameter;
  }
  if (OneOf<Header<"">, std::remove_cvref_t<Parameters>...>) return Mistake::empty_header;
  if (!std::is_invocable_v<Function&, Parameters...>) return Mistake::wrong_object;
  return Runner<Result>::supported ? Mistake::none : Mistake::bad_result;
}

template <class Function, class Result, class... Parameters>
consteval Mistake error_handler_mistake(Signature<Result, Parameters...> /*signature*/) {
  if (!(OneOf<Parameters, Failure, const Failure&, const Message&> && ...)) {
    return Mistake::bad_error_parameter;
  }
  if (!std::is_invocable_v<Function&, Parameters...>) return Mistake::wrong_object;
  return OneOf<Result, void, Disposal> ? Mistake::none : Mistake::bad_error_result;
}

/// Works on the handlers of a consumer whose contract has `Events`: none if it has no contract.
template <class... Events>
struct Assembler {
  template <class Parameter>
  static constexpr void note_payload([[maybe_unused]] HandlerFacts& facts) {
    if constexpr (IsPayload<Parameter>) {
      using Payload = PayloadOf<Parameter>;
      facts.payload = first_with_payload<Payload, Events...>;
      facts.payload_decodes = Supplier<Events...>::template in_contract<Payload> ||
                              CodecFor<DefaultCodec<Payload>, Payload>;
    }
  }

  template <class Function, bool HasRetry, Name... Types>
  static constexpr HandlerFacts facts_of(
      std::type_identity<Handler<Function, HasRetry, Types...>> /*type*/) {
    HandlerFacts facts{.name = handler_name<Types...>.view(),
                       .types = type_list<Types...>,
                       .mistake = Mistake::unknown_signature};
    if constexpr (!std::same_as<SignatureOf<Function>, NoSignature>) {
      facts.mistake = handler_mistake<Function>(SignatureOf<Function>{});
      [&]<class Result, class... Parameters>(Signature<Result, Parameters...>) {
        (note_payload<Parameters>(facts), ...);
      }(SignatureOf<Function>{});
    }
    return facts;
  }

  template <class Function>
  static constexpr HandlerFacts facts_of(std::type_identity<ErrorHandler<Function>> /*type*/) {
    HandlerFacts facts{
        .name = "on_error", .handles_errors = true, .mistake = Mistake::unknown_signature};
    if constexpr (!std::same_as<SignatureOf<Function>, NoSignature>) {
      facts.mistake = error_handler_mistake<Function>(SignatureOf<Function>{});
    }
    return facts;
  }

  template <class Other>
  static constexpr HandlerFacts facts_of(std::type_identity<Other> /*type*/) {
    return {.name = "consume", .mistake = Mistake::not_a_handler};
  }

  template <class Function, bool HasRetry, Name... Types>
  static void add(ConsumerDefinition& consumer,
                  const Handler<Function, HasRetry, Types...>& handler) {
    const auto& parts = handler.parts_;
    auto& definition = consumer.handlers.emplace_back();
    definition.types = {std::string(Types.view())...};
    definition.retry = parts.retry;
    definition.timeout = parts.timeout;
    parts.runner.template install<Supplier<Events...>>(definition, parts.function,
                                                       SignatureOf<Function>{});
  }

  template <class Function>
  static void add(ConsumerDefinition& consumer, const ErrorHandler<Function>& handler) {
    add(consumer, handler.function, SignatureOf<Function>{});
  }

  template <class Function, class Result, class... Parameters>
  static void add(ConsumerDefinition& consumer, const std::shared_ptr<Function>& function,
                  Signature<Result, Parameters...> /*signature*/) {
    consumer.on_error = [function](const Failure& failure, const Message& message) {
      [[maybe_unused]] const auto given = std::tie(failure, message);
      if constexpr (std::is_void_v<Result>) {
        (*function)(std::get<const Parameters&>(given)...);
        return Disposal::dead_letter;
      } else {
        return (*function)(std::get<const Parameters&>(given)...);
      }
    };
  }
};

template <class AnyContract, class... Handlers>
inline constexpr Finding consumer_finding{};

template <Name Queue, class... Events, class... Handlers>
inline constexpr Finding consumer_finding<Contract<Queue, Events...>, Handlers...> = [] {
  const std::array<HandlerFacts, sizeof...(Handlers)> handlers{
      Assembler<Events...>::facts_of(std::type_identity<Handlers>{})...};
  return check_consumer(Queue.view(), handlers, event_facts<Events...>);
}();

}  // namespace detail

template <detail::Name Queue, class... Events, class... Handlers>
auto App::consume(const Contract<Queue, Events...>& /*contract*/, ConsumerOptions options,
                  [[maybe_unused]] const Handlers&... handlers) {
  ConsumerDefinition definition{.queue = std::string(Queue.view()), .options = std::move(options)};
  if constexpr (!detail::is_faulty<Contract<Queue, Events...>>) {
    constexpr auto& finding = detail::consumer_finding<Contract<Queue, Events...>, Handlers...>;
    if constexpr (finding.mistake == detail::Mistake::none) {
      (detail::Assembler<Events...>::add(definition, handlers), ...);
    } else {
      detail::report<finding.mistake, detail::subject_of<finding>>();
    }
  }
  return consume(std::move(definition));
}

template <detail::Name Queue, class... Events, class... Handlers>
auto App::consume(const Contract<Queue, Events...>& contract, const Handlers&... handlers) {
  return consume(contract, ConsumerOptions{}, handlers...);
}

template <detail::Name Queue, class... Handlers>
auto App::consume(ConsumerOptions options, const Handlers&... handlers) {
  return consume(Contract<Queue>{}, std::move(options), handlers...);
}

template <detail::Name Queue, class... Handlers>
auto App::consume(const Handlers&... handlers) {
  return consume(Contract<Queue>{}, ConsumerOptions{}, handlers...);
}

}  // namespace ferry
