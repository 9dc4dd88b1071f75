#pragma once

// Lets a handler be a coroutine that returns `boost::asio::awaitable<void>` or `<ferry::Outcome>`.

#include <memory>
#include <utility>

#include <boost/asio/async_result.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <ferry/detail/coroutine.hpp>
#include <ferry/ferry.hpp>

namespace ferry {

namespace detail {

template <class Pending>
asio::awaitable<void> until_ready(const Pending& awaited) {
  const auto begin = [](auto resume, const Pending& pending) {
    struct Waiter {
      asio::any_io_executor executor;
      decltype(resume) handler;
    };
    auto executor = asio::prefer(asio::get_associated_executor(resume),
                                 asio::execution::outstanding_work.tracked);
    pending.then([waiter = std::make_shared<Waiter>(
                      Waiter{std::move(executor), std::move(resume)})](const auto&...) {
      // The executor must not count this as work for as long as Ferry keeps the callback.
      const auto busy = std::move(waiter->executor);
      asio::post(busy, std::move(waiter->handler));
    });
  };
  return asio::async_initiate<const asio::use_awaitable_t<>&, void()>(begin, asio::use_awaitable,
                                                                      awaited);
}

template <class Result, class Pending>
asio::awaitable<Result> result_of(Pending pending) {
  co_await until_ready(pending);
  co_return pending.get();
}

}  // namespace detail

/// `co_await ferry::confirmation(pending)` waits, with no thread, as long as `pending.get()` would.
/// Throws `PublishRefused` or `PublishUnknown`.
inline boost::asio::awaitable<Receipt> confirmation(const PendingPublish& pending) {
  return detail::result_of<Receipt>(pending);
}

/// `co_await ferry::answer(pending)` does the same for a request, and gives its reply.
template <class Reply>
boost::asio::awaitable<Reply> answer(const PendingReply<Reply>& pending) {
  return detail::result_of<Reply>(pending);
}

// GCC 12 corrupts the heap if a `co_await` expression builds an aggregate such as `Order{id}`, as
// the arguments of a publish mostly do.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
void confirmation(PendingPublish&&) = delete;  // Put the result of publish_async in a variable.
template <class Reply>
void answer(PendingReply<Reply>&&) = delete;  // Put the result of request_async in a variable.
#endif

}  // namespace ferry
