#pragma once

#include <optional>
#include <string>
#include <utility>

#include <ferry/caller.hpp>
#include <ferry/publisher.hpp>

namespace ferry {

struct RequestOptions {
  std::optional<Duration> timeout{};  ///< By default the caller's.
  std::string id{};                   ///< By default a new one.
  std::optional<std::string> key{};   ///< By default what the request's `keyed_by` gives.
  Headers headers{};
};

/// Makes the requests of a contract; name its type as `Requester<decltype(quotes)>`. Thread-safe
/// and cheap to copy. It picks the request as `Publisher` picks an event, and throws as `Caller`.
template <class AnyContract>
class Requester {
 public:
  Requester(Caller caller, const AnyContract& contract)
      : caller_(std::move(caller)), publisher_(caller_.connection_, contract) {}

  /// Returns the reply, decoded and validated.
  template <detail::Name Type = "", class Payload>
  auto request(const Payload& payload, const RequestOptions& options = {}) const {
    return request_async<Type>(payload, options).get();
  }

  template <detail::Name Type = "", class Payload>
  auto request_async(const Payload& payload, const RequestOptions& options = {}) const {
    using Plain = std::remove_const_t<AnyContract>;
    using Choice = detail::EventChoice<Type, Payload, Plain>;
    // After a mistake, which `prepare` reports, any event will do.
    constexpr bool found = Choice::finding.mistake == detail::Mistake::none;
    using Event = std::tuple_element_t<found ? Choice::index : 0, decltype(Plain::events)>;

    Outgoing message = publisher_.template prepare<Type>(
        payload, {.id = options.id, .key = options.key, .headers = options.headers});
    if constexpr (detail::IsRequest<Event>) {
      using Reply = typename Event::Reply::Payload;
      return PendingReply<Reply>(caller_.begin(std::move(message), options.timeout),
                                 [limits = caller_.connection_.limits()](const Envelope& reply) {
                                   return decode<Reply, typename Event::Reply::Codec>(reply,
                                                                                      limits);
                                 });
    } else {
      if constexpr (found) detail::report<detail::Mistake::not_a_request, Event::type>();
      return caller_.request_async(std::move(message));
    }
  }

 private:
  Caller caller_;
  Publisher<AnyContract> publisher_;
};

template <class AnyContract>
auto Caller::requester(const AnyContract& contract) const {
  return Requester<const AnyContract>(*this, contract);
}

}  // namespace ferry
