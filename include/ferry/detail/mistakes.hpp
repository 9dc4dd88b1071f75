#pragma once

#include <string_view>

#include <ferry/detail/name.hpp>

// Each check finds the first mistake as plain data, and `report` turns it into a single error.

namespace ferry::detail {

enum class Mistake {
  none,
  // Contracts.
  empty_queue,
  no_event,
  bad_event_type,
  duplicate_event,
  bad_codec,
  bad_key,
  // One handler.
  not_a_handler,
  unknown_signature,
  wrong_object,
  unsupplied_parameter,
  bad_result,
  not_a_coroutine,
  empty_header,
  two_retries,
  bad_error_parameter,
  bad_error_result,
  bad_batch,
  not_a_batch,
  shared_by_coroutines,
  offered_coroutine,
  // Factories.
  bad_factory,
  bad_worker_factory,
  bad_finish,
  two_factories,
  circular_factories,
  // A consumer's handlers together.
  no_handler,
  empty_type,
  duplicate_type,
  two_defaults,
  unreachable_pattern,
  two_error_handlers,
  // Against a contract.
  unhandled_event,
  unknown_event,
  wrong_payload,
  unknown_payload,
  ambiguous_payload,
  wrong_reply,
  not_a_request,
  // Parts.
  wrong_part,
  foreign_part,
};

struct Finding {
  Mistake mistake = Mistake::none;
  std::string_view about{};  ///< The handler, event or queue.

  constexpr explicit operator bool() const { return mistake != Mistake::none; }
};

/// The compiler shows `About` beside the message. A constexpr function takes its address in place
/// of calling it, and so stays a constant that causes no second error.
template <Mistake Found, Name About>
void report() {
  using enum Mistake;
  static_assert(Found != empty_queue, "ferry: the queue's name is empty");
  static_assert(Found != no_event,
                "ferry: a contract takes one or more ferry::event<\"type\", Payload>");
  static_assert(Found != bad_event_type, "ferry: an event's type cannot be empty or contain *");
  static_assert(Found != duplicate_event, "ferry: the contract has two events of this type");
  static_assert(Found != bad_codec,
                "ferry: this event's codec cannot read and write its payload. For JSON, describe "
                "the type with BOOST_DESCRIBE_STRUCT. A codec of your own needs a static "
                "content_type, std::string encode(const T&) and void decode(std::string_view, T&)");
  static_assert(Found != bad_key,
                "ferry: keyed_by takes a member or a function of this event's payload that gives "
                "a string, an optional string or an integer");

  static_assert(Found != not_a_handler,
                "ferry: consume takes its options and then handlers; wrap each function in "
                "ferry::on<\"type\">(...) or ferry::on_error(...)");
  static_assert(Found != unknown_signature,
                "ferry: this handler needs one signature, with no auto parameter: give a lambda, "
                "a function, or a member function and its object");
  static_assert(Found != wrong_object,
                "ferry: this handler's member function cannot be called on the object given");
  static_assert(Found != unsupplied_parameter,
                "ferry: nothing supplies a parameter of this handler. It may take one payload (a "
                "described struct, by value or const&), ferry::Header<\"name\">, const "
                "ferry::Headers&, const ferry::Message&, std::stop_token, and what a "
                "ferry::per_message or ferry::per_worker makes; capture the rest");
  static_assert(
      Found != bad_result,
      "ferry: this handler must return void or ferry::Outcome or a request's reply, or, with "
      "<ferry/asio.hpp>, a boost::asio::awaitable of one of them");
  static_assert(Found != not_a_coroutine, "ferry: run_on is for coroutine handlers");
  static_assert(Found != empty_header, "ferry: this handler takes a ferry::Header with no name");
  static_assert(Found != two_retries, "ferry: this handler has two retry policies");
  static_assert(Found != bad_error_parameter,
                "ferry: an error handler may take only const ferry::Failure& and const "
                "ferry::Message&");
  static_assert(Found != bad_error_result,
                "ferry: an error handler must return void or ferry::Disposal");

  static_assert(
      Found != bad_batch,
      "ferry: besides its ferry::Batch, a batch handler may take only std::stop_token and "
      "what ferry::per_worker makes. It returns void, one ferry::Outcome for all, or a "
      "std::vector with one for each");
  static_assert(Found != not_a_batch,
                "ferry: .batch(...) is for a handler that takes const ferry::Batch<Payload>&");
  static_assert(Found != shared_by_coroutines,
                "ferry: a coroutine does not keep its worker, so it cannot use what "
                "ferry::per_worker makes; take from a pool in ferry::per_message");
  static_assert(Found != offered_coroutine,
                "ferry: offer takes no coroutine, which would outlive its mapped arguments; call "
                "it from a handler of your own");
  static_assert(Found != bad_factory,
                "ferry: a factory needs one signature, with no auto parameter, and returns the "
                "object that it makes, by value or in a smart pointer");
  static_assert(Found != bad_worker_factory,
                "ferry: a per_worker factory outlives the message, so it may take only what "
                "other per_worker factories make");
  static_assert(Found != bad_finish,
                "ferry: an object that has finish(const ferry::DeliveryResult&) must be taken by "
                "reference, and that function must return void, and throw if it fails");
  static_assert(Found != two_factories,
                "ferry: two factories, or a factory and the contract, supply the same type");
  static_assert(Found != circular_factories, "ferry: factories need each other in a circle");
  static_assert(Found != no_handler, "ferry: this consumer has no handler; add a ferry::on");
  static_assert(Found != empty_type,
                "ferry: a handler's type is empty; for a default handler, write ferry::on(...)");
  static_assert(Found != duplicate_type, "ferry: this type is handled twice");
  static_assert(Found != two_defaults, "ferry: this consumer has two default handlers");
  static_assert(Found != unreachable_pattern,
                "ferry: this pattern can never match, as an earlier one takes all its types; put "
                "it first");
  static_assert(Found != two_error_handlers, "ferry: this consumer has two error handlers");

  static_assert(Found != unhandled_event,
                "ferry: no handler takes this event of the contract; add one, a pattern or a "
                "default handler");
  static_assert(Found != unknown_event, "ferry: the contract has no event of this type");
  static_assert(Found != wrong_payload,
                "ferry: the payload is not of the type that the contract gives this event");
  static_assert(Found != unknown_payload,
                "ferry: no event of this queue's contract has a payload of this type");
  static_assert(Found != ambiguous_payload,
                "ferry: several events of this queue's contract have this payload; name one, as "
                "in publish<\"type\">(payload)");
  static_assert(Found != wrong_reply,
                "ferry: this event's handler must return the reply that the contract gives it, if "
                "it is a ferry::request, and otherwise void or ferry::Outcome");
  static_assert(Found != not_a_request,
                "ferry: this event has no reply; publish it, or make it a ferry::request");
  static_assert(Found != wrong_part,
                "ferry: a part's handlers must name exactly the types in its declaration, with no "
                "default handler and no error handler");
  static_assert(Found != foreign_part,
                "ferry: this is not a ferry::Part of a contract that is consumed here");
}

/// A template argument cannot be a view.
template <const Finding& Found>
inline constexpr Name<Found.about.size() + 1> subject_of{Found.about};

}  // namespace ferry::detail
