#pragma once

#include <array>
#include <concepts>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>

#include <ferry/codec.hpp>
#include <ferry/detail/checks.hpp>
#include <ferry/detail/name.hpp>

namespace ferry {

namespace detail {

struct NoKey {};

template <class ReplyPayload, class ReplyCodec>
struct Replies {
  using Payload = ReplyPayload;
  using Codec = ReplyCodec;
};
using NoReplies = Replies<void, void>;

template <class Codec, class Payload>
using CodecOr = std::conditional_t<std::is_void_v<Codec>, DefaultCodec<Payload>, Codec>;

template <class Event>
concept IsRequest = !std::is_void_v<typename Event::Reply::Payload>;

template <class Event>
concept ReplyFits =
    !IsRequest<Event> || CodecFor<typename Event::Reply::Codec, typename Event::Reply::Payload>;

template <class Key, class Payload>
concept KeyFor =
    std::convertible_to<std::invoke_result_t<const Key&, const Payload&>,
                        std::optional<std::string>> ||
    std::convertible_to<std::invoke_result_t<const Key&, const Payload&>, std::string_view> ||
    Integer<std::remove_cvref_t<std::invoke_result_t<const Key&, const Payload&>>>;

}  // namespace detail

/// A type of message, with its payload and codec. Write it as `ferry::event<"type", Payload>`.
template <detail::Name Type, class EventPayload, class EventCodec,
          class EventReply = detail::NoReplies, class Key = detail::NoKey>
struct Event {
  using Payload = EventPayload;
  using Codec = EventCodec;
  using Reply = EventReply;
  static constexpr auto type = Type;

  /// Takes each published message's key from its payload: a member such as `&Order::customer`, or
  /// a function. It gives a string, an optional string or an integer.
  template <class Function>
  [[nodiscard]] constexpr auto keyed_by(Function function) const {
    if constexpr (detail::KeyFor<Function, Payload>) {
      return Event<Type, Payload, Codec, Reply, Function>{function, version_number};
    } else {
      static_cast<void>(&detail::report<detail::Mistake::bad_key, Type>);
      return *this;
    }
  }

  /// What is published as this event carries the number, for `Handler::versions`. It counts from 1.
  [[nodiscard]] constexpr Event version(int number) const { return {key, number}; }

  Key key{};
  int version_number = 0;
};

template <detail::Name Type, class Payload, class Codec = DefaultCodec<Payload>>
inline constexpr Event<Type, Payload, Codec> event{};

/// An event whose handler returns a `Reply` to the caller. A codec that is named serves both.
template <detail::Name Type, class Payload, class Reply, class Codec = void>
inline constexpr Event<Type, Payload, detail::CodecOr<Codec, Payload>,
                       detail::Replies<Reply, detail::CodecOr<Codec, Reply>>>
    request{};

/// A queue or a topic, and the events that it carries. `ferry::queue` or `ferry::topic` makes one.
template <detail::Name Queue, class... Events>
struct Contract {
  static constexpr std::string_view queue = Queue.view();

  std::tuple<Events...> events;
  bool topic = false;
};

namespace detail {

template <class T>
inline constexpr bool is_event = false;
template <Name Type, class... Rest>
inline constexpr bool is_event<Event<Type, Rest...>> = true;

/// The place of the first true value, or their number if there is none.
template <bool... Matches>
inline constexpr std::size_t first_match = index_of_true(std::array{Matches..., true});

template <class Payload, class... Events>
inline constexpr std::size_t first_with_payload =
    first_match<std::same_as<Payload, typename Events::Payload>...>;

template <class Reply, class... Events>
inline constexpr std::size_t first_with_reply =
    first_match<std::same_as<Reply, typename Events::Reply::Payload>...>;

template <class... Events>
inline constexpr std::array<EventFacts, sizeof...(Events)> event_facts{EventFacts{
    .type = Events::type.view(),
    .payload = first_with_payload<typename Events::Payload, Events...>,
    .reply = IsRequest<Events>
                 ? std::optional(first_with_reply<typename Events::Reply::Payload, Events...>)
                 : std::nullopt,
    .codec_fits =
        CodecFor<typename Events::Codec, typename Events::Payload> && ReplyFits<Events>}...};

template <Name Queue, class... Events>
inline constexpr Finding contract_finding = [] {
  if constexpr ((is_event<Events> && ...)) {
    return check_contract(Queue.view(), event_facts<Events...>);
  } else {
    return Finding{Mistake::no_event, Queue.view()};
  }
}();

/// Whether `ferry::queue` has reported a mistake, so that further errors would only be noise.
template <class AnyContract>
inline constexpr bool is_faulty = false;
template <Name Queue, class First, class... Others>
inline constexpr bool is_faulty<Contract<Queue, First, Others...>> =
    contract_finding<Queue, First, Others...>.mistake != Mistake::none;

}  // namespace detail

/// Makes a contract, for a header that producers and consumers both include:
///
///     inline constexpr auto orders = ferry::queue<"orders">(ferry::event<"order.placed", Order>);
template <detail::Name Queue, class... Events>
[[nodiscard]] constexpr auto queue(Events... events) {
  constexpr auto& finding = detail::contract_finding<Queue, Events...>;
  static_cast<void>(&detail::report<finding.mistake, detail::subject_of<finding>>);
  return Contract<Queue, Events...>{{events...}};
}

/// The same for a topic, which gives each message to every group of consumers.
template <detail::Name Topic, class... Events>
[[nodiscard]] constexpr auto topic(Events... events) {
  auto contract = ferry::queue<Topic>(events...);
  contract.topic = true;
  return contract;
}

}  // namespace ferry
