#pragma once

// Lets a handler be a coroutine that returns `boost::asio::awaitable<void>` or `<ferry::Outcome>`.

#include <atomic>
#include <memory>
#include <utility>

#include <boost/asio/append.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <ferry/detail/coroutine.hpp>
#include <ferry/ferry.hpp>

namespace ferry {

namespace detail {

/// Resumes a coroutine once: when its result is ready, or when it is cancelled.
template <class Resume>
class Waiter {
 public:
  explicit Waiter(Resume resume)
      : executor_(asio::prefer(asio::get_associated_executor(resume),
                               asio::execution::outstanding_work.tracked)),
        resume_(std::move(resume)) {}

  void wake(boost::system::error_code error) {
    if (woken_.exchange(true)) return;
    // The executor must not count this as work for as long as Ferry keeps the callback.
    const auto busy = std::move(executor_);
    asio::post(busy, asio::append(std::move(resume_), error));
  }

 private:
  std::atomic<bool> woken_ = false;
  asio::any_io_executor executor_;
  Resume resume_;
};

template <class Pending>
asio::awaitable<void> until_ready(const Pending& awaited) {
  const auto begin = [](auto resume, const Pending& pending) {
    auto slot = asio::get_associated_cancellation_slot(resume);
    const auto waiter = std::make_shared<Waiter<decltype(resume)>>(std::move(resume));
    if (slot.is_connected()) {
      slot.assign(
          [waiter](asio::cancellation_type) { waiter->wake(asio::error::operation_aborted); });
    }
    pending.then([waiter](const auto&...) { waiter->wake({}); });
  };
  return asio::async_initiate<const asio::use_awaitable_t<>&, void(boost::system::error_code)>(
      begin, asio::use_awaitable, awaited);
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
