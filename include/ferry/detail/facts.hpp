#pragma once

#include <array>
#include <tuple>
#include <type_traits>
#include <vector>

#include <ferry/handler.hpp>

// Turns the types of handlers and factories into the plain facts that checks.hpp judges.

namespace ferry {

template <class AnyContract, detail::Name... Types>
class Part;

namespace detail {

template <Name... Types>
inline constexpr std::array<std::string_view, sizeof...(Types)> type_list{Types.view()...};

/// What a function's parameters ask for, with those of the factories behind them.
struct Needs {
  Mistake mistake = Mistake::none;
  std::optional<std::size_t> payload{};
  bool payload_decodes = true;
  bool of_message = false;  ///< Something that differs from message to message.
  bool of_worker = false;
};

template <class AnyContract, class Factories>
struct Inspector;

template <Name Queue, class... Events, class... Factories>
struct Inspector<Contract<Queue, Events...>, std::tuple<Factories...>> {
  using From = Supplier<std::tuple<Events...>, std::tuple<Factories...>>;

  /// Whether what the supplier gives can be passed as `Parameter`.
  template <class Parameter, class Plain = std::remove_cvref_t<Parameter>>
  static constexpr bool passable = std::is_convertible_v<
      std::conditional_t<
          OneOf<Plain, Message, Headers>, const Plain&,
          std::conditional_t<From::template source_of<Plain> == Source::factory, Plain&, Plain>>,
      Parameter>;

  template <class Plain>
  static constexpr bool is_payload = From::template source_of<Plain> >= Source::batch;

  /// The handler would fill a copy, and the original would commit nothing.
  template <class Parameter>
  static constexpr bool copies_finisher =
      OneOf<Parameter, typename Factories::Object...> && Finishes<Parameter>;

  /// `Above` are the objects whose factories led here.
  template <class... Above, class Result, class... Parameters>
  static constexpr void note_all(Needs& needs, Signature<Result, Parameters...> /*signature*/) {
    const int payloads = (0 + ... + int{is_payload<std::remove_cvref_t<Parameters>>});
    const bool batch = takes_batch<Signature<Result, Parameters...>>;
    if (!(passable<Parameters> && ...) || payloads > 1 || (batch && sizeof...(Above) > 0)) {
      needs.mistake = Mistake::unsupplied_parameter;
    } else if ((copies_finisher<Parameters> || ...)) {
      needs.mistake = Mistake::bad_finish;
    } else if (OneOf<Header<"">, std::remove_cvref_t<Parameters>...>) {
      needs.mistake = Mistake::empty_header;
    } else {
      (note<std::remove_cvref_t<Parameters>, Above...>(needs), ...);
    }
  }
  template <class... Above>
  static constexpr void note_all(Needs& needs, NoSignature /*signature*/) {
    needs.mistake = sizeof...(Above) > 0 ? Mistake::bad_factory : Mistake::unknown_signature;
  }

  template <class Plain, class... Above>
  static constexpr void note(Needs& needs) {
    constexpr Source source = From::template source_of<Plain>;
    if constexpr (OneOf<Plain, Above...>) {
      needs.mistake = Mistake::circular_factories;
    } else if constexpr (source == Source::factory) {
      using Maker = typename From::template FactoryOf<Plain>;
      (Maker::lifetime == Lifetime::worker ? needs.of_worker : needs.of_message) = true;
      note_all<Plain, Above...>(needs, typename Maker::Signature{});
    } else {
      if (source != Source::batch && (source != Source::stop_token || sizeof...(Above) > 0)) {
        needs.of_message = true;
      }
      if constexpr (is_payload<Plain>) note_payload<PayloadOf<Plain>>(needs, sizeof...(Above) > 0);
    }
  }

  /// A factory may read a few fields of any event, through a struct that is in no contract.
  template <class Payload>
  static constexpr void note_payload(Needs& needs, bool for_factory) {
    constexpr bool known = From::template in_contract<Payload>;
    if (!known && !CodecFor<DefaultCodec<Payload>, Payload>) needs.payload_decodes = false;
    if (!known && for_factory) return;
    const std::size_t payload = first_with_payload<Payload, Events...>;
    needs.payload = needs.payload.value_or(payload) == payload ? payload : sizeof...(Events);
  }

  template <class Value>
  static constexpr bool is_reply =
      !std::is_void_v<Value> && (OneOf<Value, typename Events::Reply::Payload...> ||
                                 Struct<Value> || std::same_as<Value, std::string>);

  template <class Function, class Result, class... Parameters>
  static constexpr Mistake mistake_in(const Needs& needs, Signature<Result, Parameters...> /*s*/) {
    using Value = typename Runner<Result>::Value;
    if (!std::is_invocable_v<Function&, Parameters...>) return Mistake::wrong_object;
    if (takes_batch<Signature<Result, Parameters...>>) {
      const bool fits = OneOf<Result, void, Outcome, std::vector<Outcome>> && !needs.of_message;
      return fits ? Mistake::none : Mistake::bad_batch;
    }
    if (Runner<Result>::suspends && needs.of_worker) return Mistake::shared_by_coroutines;
    return OneOf<Value, void, Outcome> || is_reply<Value> ? Mistake::none : Mistake::bad_result;
  }

  template <class Function, bool HasRetry, Name... Types>
  static constexpr HandlerFacts facts_of(
      std::type_identity<Handler<Function, HasRetry, Types...>> /*type*/) {
    using Value = typename Runner<typename SignatureOf<Function>::Result>::Value;
    Needs needs;
    note_all(needs, SignatureOf<Function>{});
    if constexpr (!std::same_as<SignatureOf<Function>, NoSignature>) {
      if (needs.mistake == Mistake::none) {
        needs.mistake = mistake_in<Function>(needs, SignatureOf<Function>{});
      }
    }
    return {
        .name = handler_name<Types...>.view(),
        .types = type_list<Types...>,
        .mistake = needs.mistake,
        .payload = needs.payload,
        .payload_decodes = needs.payload_decodes,
        .reply = is_reply<Value> ? std::optional(first_with_reply<Value, Events...>) : std::nullopt,
        .returns_nothing = std::is_void_v<Value>};
  }

  template <class Function, Lifetime Lives>
  static constexpr HandlerFacts facts_of(std::type_identity<Factory<Function, Lives>> /*type*/) {
    using Object = typename Factory<Function, Lives>::Object;
    Needs needs;
    note_all<Object>(needs, SignatureOf<Function>{});
    if (!std::is_object_v<Object>) needs.mistake = Mistake::bad_factory;
    if (Lives == Lifetime::message && FinishesUnheard<Object>) needs.mistake = Mistake::bad_finish;
    if (Lives == Lifetime::worker && needs.of_message) needs.mistake = Mistake::bad_worker_factory;
    if ((0 + ... + int{std::same_as<Object, typename Factories::Object>}) > 1 ||
        From::template in_contract<Object>) {
      needs.mistake = Mistake::two_factories;
    }
    return {.name = Lives == Lifetime::worker ? "per_worker" : "per_message",
            .role = Role::factory,
            .mistake = needs.mistake,
            .payload_decodes = needs.payload_decodes};
  }

  template <class Function, class Result, class... Parameters>
  static constexpr Mistake error_handler_mistake(Signature<Result, Parameters...> /*signature*/) {
    if (!(OneOf<Parameters, Failure, const Failure&, const Message&> && ...)) {
      return Mistake::bad_error_parameter;
    }
    if (!std::is_invocable_v<Function&, Parameters...>) return Mistake::wrong_object;
    return OneOf<Result, void, Disposal> ? Mistake::none : Mistake::bad_error_result;
  }

  template <class Function>
  static constexpr HandlerFacts facts_of(std::type_identity<ErrorHandler<Function>> /*type*/) {
    HandlerFacts facts{
        .name = "on_error", .role = Role::error_handler, .mistake = Mistake::unknown_signature};
    if constexpr (!std::same_as<SignatureOf<Function>, NoSignature>) {
      facts.mistake = error_handler_mistake<Function>(SignatureOf<Function>{});
    }
    return facts;
  }

  /// Its handlers were checked where it was made.
  template <class AnyContract, Name... Types>
  static constexpr HandlerFacts facts_of(std::type_identity<Part<AnyContract, Types...>> /*type*/) {
    constexpr bool ours = std::same_as<const AnyContract, const Contract<Queue, Events...>>;
    return {.name = handler_name<Types...>.view(),
            .types = type_list<Types...>,
            .mistake = ours ? Mistake::none : Mistake::foreign_part};
  }

  template <class Other>
  static constexpr HandlerFacts facts_of(std::type_identity<Other> /*type*/) {
    return {.name = "consume", .mistake = Mistake::not_a_handler};
  }

  template <class... Handlers>
  static constexpr std::array<HandlerFacts, sizeof...(Handlers)> facts() {
    return {facts_of(std::type_identity<Handlers>{})...};
  }

  static constexpr AllEvents events = event_facts<Events...>;
};

}  // namespace detail
}  // namespace ferry
