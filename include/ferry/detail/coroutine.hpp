#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>

#include <ferry/detail/runners.hpp>

// All of this is inline, because Asio's types change with the version and the macros that a
// service builds with.

namespace ferry::detail {

namespace asio = boost::asio;

/// Runs each function on a strand, as part of a delivery. A socket or a detached coroutine may keep
/// it after the attempt has ended, and by then `*message` is null.
class DeliveryExecutor {
 public:
  DeliveryExecutor(asio::any_io_executor strand, std::shared_ptr<const Message*> message) noexcept
      : strand_(std::move(strand)), message_(std::move(message)) {}

  template <class Function>
  void execute(Function function) const {
    strand_.execute([message = message_, function = std::move(function)]() mutable {
      std::optional<InDelivery> scope;
      if (*message != nullptr) scope.emplace(**message);
      std::move(function)();
    });
  }

  template <class Property>
    requires asio::can_query_v<const asio::any_io_executor&, Property>
  decltype(auto) query(const Property& property) const {
    return asio::query(strand_, property);
  }
  template <class Property>
    requires asio::can_require_v<const asio::any_io_executor&, Property>
  DeliveryExecutor require(const Property& property) const {
    return {asio::require(strand_, property), message_};
  }
  template <class Property>
    requires asio::can_prefer_v<const asio::any_io_executor&, Property>
  DeliveryExecutor prefer(const Property& property) const {
    return {asio::prefer(strand_, property), message_};
  }

  bool operator==(const DeliveryExecutor& other) const noexcept {
    return message_ == other.message_ && strand_ == other.strand_;
  }

 private:
  asio::any_io_executor strand_;
  std::shared_ptr<const Message*> message_;
};

/// One run of a coroutine handler. All of it happens on one strand, so that a cancellation cannot
/// race the operation that it cancels.
class CoroutineAttempt : public std::enable_shared_from_this<CoroutineAttempt> {
 public:
  CoroutineAttempt(const asio::any_io_executor& executor, const Message& message,
                   HandlerDefinition::Finish finish)
      : strand_(asio::make_strand(executor)),
        message_(std::make_shared<const Message*>(&message)),
        finish_(std::move(finish)) {}

  /// An executor that is destroyed drops its work, and the app would wait for that for ever.
  ~CoroutineAttempt() {
    if (finish_) finish(std::make_exception_ptr(std::runtime_error("the executor was destroyed")));
  }

  void start(asio::awaitable<Outcome> handler) {
    asio::post(strand_, [self = shared_from_this(), handler = std::move(handler)]() mutable {
      self->spawn(std::move(handler));
    });
  }

 private:
  /// `co_spawn` needs a result that can be default-constructed, which an outcome cannot.
  asio::awaitable<void> keep_outcome(asio::awaitable<Outcome> handler) {
    outcome_ = co_await std::move(handler);
  }

  void spawn(asio::awaitable<Outcome> handler) {
    auto ended = [self = shared_from_this()](std::exception_ptr error) {
      self->ended_ = true;
      // The message must outlive the `InDelivery` that this runs in.
      asio::post(self->strand_,
                 [self, error = std::move(error)]() mutable { self->finish(std::move(error)); });
    };
    asio::co_spawn(DeliveryExecutor(strand_, message_), keep_outcome(std::move(handler)),
                   asio::bind_cancellation_slot(cancellation_.slot(), std::move(ended)));
    on_stop_.emplace((*message_)->stop_token(), [this, weak = weak_from_this()] {
      asio::post(strand_, [weak] {
        if (const auto self = weak.lock()) self->cancel();
      });
    });
  }

  void cancel() {
    if (ended_) return;
    const InDelivery scope(**message_);
    cancellation_.emit(asio::cancellation_type::terminal);
  }

  /// Keeps no copy of `error`: TSan cannot see its reference count, and would report a race.
  void finish(std::exception_ptr error) {
    on_stop_.reset();
    *message_ = nullptr;
    std::exchange(finish_, nullptr)(std::move(outcome_), std::move(error));
  }

  asio::any_io_executor strand_;
  std::shared_ptr<const Message*> message_;
  HandlerDefinition::Finish finish_;
  Outcome outcome_ = Outcome::ack();
  bool ended_ = false;
  asio::cancellation_signal cancellation_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

/// Never destroyed, since an app that is a global drains after the statics of functions are gone.
inline asio::any_io_executor default_executor() {
  static auto* const pool = new asio::thread_pool(2);
  return pool->get_executor();
}

/// Its frame keeps the function and the arguments, to which the handler's own frame may refer.
template <class From, class Result, class Function, class... Arguments>
asio::awaitable<Outcome> call_coroutine([[maybe_unused]] const Message* message,
                                        std::shared_ptr<Function> function,
                                        Arguments... arguments) {
  if constexpr (std::is_void_v<Result>) {
    co_await (*function)(std::forward<Arguments>(arguments)...);
    co_return Outcome::ack();
  } else {
    Result result = co_await (*function)(std::forward<Arguments>(arguments)...);
    co_return From::outcome_of(std::move(result), *message);
  }
}

template <class From, class Function, class Result, class... Parameters>
asio::awaitable<Outcome> begin_coroutine(
    const From& from, const std::shared_ptr<Function>& function, const Message& message,
    Signature<asio::awaitable<Result>, Parameters...> /*signature*/) {
  from.template prepare<Parameters...>(message);
  return call_coroutine<From, Result, Function,
                        decltype(from.template supply<Parameters>(message))...>(
      &message, function, from.template supply<Parameters>(message)...);
}

template <class Result>
struct Runner<asio::awaitable<Result>> {
  using Value = Result;
  static constexpr bool suspends = true;

  template <class From, class Function>
  void install(HandlerDefinition& definition, const From& from,
               const std::shared_ptr<Function>& function) const {
    definition.start = [from, function, chosen = executor](const Message& message,
                                                           HandlerDefinition::Finish finish) {
      auto handler = begin_coroutine(from, function, message, SignatureOf<Function>{});
      std::make_shared<CoroutineAttempt>(chosen ? chosen : default_executor(), message,
                                         std::move(finish))
          ->start(std::move(handler));
    };
  }

  asio::any_io_executor executor;
};

}  // namespace ferry::detail
