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

inline asio::awaitable<void> until_ready(const PendingPublish& publish) {
  const auto begin = [](auto resume, const PendingPublish& pending) {
    struct Waiter {
      asio::any_io_executor executor;
      decltype(resume) handler;
    };
    auto executor = asio::prefer(asio::get_associated_executor(resume),
                                 asio::execution::outstanding_work.tracked);
    pending.then([waiter = std::make_shared<Waiter>(
                      Waiter{std::move(executor), std::move(resume)})](const PublishResult&) {
      // The executor must not count this as work for as long as Ferry keeps the callback.
      const auto busy = std::move(waiter->executor);
      asio::post(busy, std::move(waiter->handler));
    });
  };
  return asio::async_initiate<const asio::use_awaitable_t<>&, void()>(begin, asio::use_awaitable,
                                                                      publish);
}

inline asio::awaitable<Receipt> receipt_of(PendingPublish publish) {
  co_await until_ready(publish);
  co_return publish.get();
}

}  // namespace detail

/// `co_await ferry::confirmation(pending)` waits, with no thread, as long as `pending.get()` would.
/// Throws `PublishRefused` or `PublishUnknown`.
inline boost::asio::awaitable<Receipt> confirmation(const PendingPublish& pending) {
  return detail::receipt_of(pending);
}

// GCC 12 corrupts the heap if a `co_await` expression builds an aggregate such as `Order{id}`, as
// the arguments of a publish mostly do.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
void confirmation(PendingPublish&&) = delete;  // Put the result of publish_async in a variable.
#endif

}  // namespace ferry
