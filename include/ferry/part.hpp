#pragma once

#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <ferry/detail/consume.hpp>

// Handlers that are written in one source file, and put together in another.

namespace ferry {

namespace detail {

template <class AnyContract, const auto& Declared, class... Handlers>
inline constexpr Finding part_finding = check_part(
    AnyContract::queue, InspectorOf<AnyContract, Handlers...>::template facts<Handlers...>(),
    InspectorOf<AnyContract, Handlers...>::events, Declared);

}  // namespace detail

/// The handlers of some of a contract's events, with the factories that they need. Its type names
/// those events and hides the rest, so a header can declare a function that returns one:
///
///     ferry::Part<decltype(orders), "order.placed"> billing_handlers(Billing& billing);
///
/// `consume` takes parts beside handlers, and still checks that each event is handled once.
template <class AnyContract, detail::Name... Types>
class [[nodiscard]] Part {
 public:
  template <class... Handlers>
  Part([[maybe_unused]] const Handlers&... handlers) {
    constexpr auto& finding =
        detail::part_finding<AnyContract, detail::type_list<Types...>, Handlers...>;
    if constexpr (finding.mistake == detail::Mistake::none) {
      ConsumerDefinition consumer;
      detail::assemble<AnyContract>(consumer, handlers...);
      handlers_ = std::move(consumer.handlers);
    } else {
      detail::report<finding.mistake, detail::subject_of<finding>>();
    }
  }

 private:
  template <class From>
  friend struct detail::Assembler;

  std::vector<HandlerDefinition> handlers_;
};

/// Several contracts that one call of `consume` covers. `ferry::queues` makes one.
template <class... Contracts>
struct Queues {
  template <class AnyContract>
  struct Entry {
    AnyContract contract;
    ConsumerOptions options{};
  };

  /// Gives one contract's consumer its options.
  template <class AnyContract>
  [[nodiscard]] Queues with(const AnyContract& /*contract*/, ConsumerOptions options) const {
    Queues changed = *this;
    std::get<Entry<AnyContract>>(changed.entries).options = std::move(options);
    return changed;
  }

  std::tuple<Entry<Contracts>...> entries;
};

template <class... Contracts>
[[nodiscard]] Queues<Contracts...> queues(const Contracts&... contracts) {
  return {{{contracts}...}};
}

namespace detail {

/// An error handler serves every queue.
template <class AnyContract, class Given>
inline constexpr bool serves = is_instance<Given, ErrorHandler>;
template <class AnyContract, class Other, Name... Types>
inline constexpr bool serves<AnyContract, Part<Other, Types...>> =
    std::same_as<const AnyContract, const Other>;

template <class Given, class... Contracts>
inline constexpr bool serves_any = (serves<Contracts, Given> || ...);

template <class AnyContract, class Given>
auto if_serving([[maybe_unused]] const Given& given) {
  if constexpr (serves<AnyContract, Given>) {
    return std::tie(given);
  } else {
    return std::tuple();
  }
}

template <class Entry, class... Own, std::size_t... Places>
Consumer consume_own(App& app, const Entry& entry, [[maybe_unused]] std::tuple<Own...> own,
                     std::index_sequence<Places...> /*places*/) {
  return app.consume(entry.contract, entry.options, std::get<Places>(own)...);
}

template <class AnyContract, class... Parts>
inline constexpr std::make_index_sequence<(0 + ... + int{serves<AnyContract, Parts>})> own_places{};

template <class AnyContract, class... Parts>
auto own_parts(const Parts&... parts) {
  return std::tuple_cat(detail::if_serving<AnyContract>(parts)...);
}

}  // namespace detail

template <class... Contracts, class... Parts>
auto App::consume([[maybe_unused]] const Queues<Contracts...>& contracts,
                  [[maybe_unused]] const Parts&... parts) {
  if constexpr ((detail::serves_any<Parts, Contracts...> && ...)) {
    using All = Queues<Contracts...>;
    return std::vector<Consumer>{detail::consume_own(
        *this, std::get<typename All::template Entry<Contracts>>(contracts.entries),
        detail::own_parts<Contracts>(parts...), detail::own_places<Contracts, Parts...>)...};
  } else {
    detail::report<detail::Mistake::foreign_part, "consume">();
    return std::vector<Consumer>();
  }
}

}  // namespace ferry
