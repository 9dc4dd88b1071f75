#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "drivers/rabbitmq/runtime.hpp"
#include "drivers/rabbitmq/unacked.hpp"

namespace ferry::rabbitmq {

/// Takes a queue's messages for a thread that may block, and holds them. Its end
/// gives back those that it has not acked. Its members throw `BrokerError`.
///
/// It consumes, since `basic.get` costs a quorum queue a write to disk for each message. A
/// consumer's prefetch cannot grow, so each request has a consumer of its own.
class Borrower final {
 public:
  /// A channel has gone, and all that was held has gone back.
  struct Lost : BrokerError {
    using BrokerError::BrokerError;
  };

  /// `timeout` bounds each wait for the broker.
  Borrower(Runtime& runtime, std::string queue, Duration timeout);
  Borrower(const Borrower&) = delete;
  Borrower& operator=(const Borrower&) = delete;
  ~Borrower();

  /// Fewer only if the queue has no more.
  std::vector<Content> take(std::uint16_t count);
  /// Lets no more messages come until the next request. It throws if a channel has gone.
  void stop();
  /// Needs a `stop` first. Returns once the queue has the acks.
  void ack(const std::vector<std::uint64_t>& tags);

 private:
  /// One channel. Only the last takes messages, and the others hold theirs.
  struct Shelf final : Channel::Listener {
    Shelf(Borrower& borrower, std::uint64_t place)
        : owner(borrower), number(place), channel(borrower.runtime_.consuming, *this) {}

    void on_open() override { owner.answer(); }
    void on_method(const Method& method) override { owner.on_method(method); }
    void on_content(Content& content) override { owner.on_content(*this, content); }
    void on_closed(const Fault& fault) override { owner.lose(fault); }

    Borrower& owner;
    const std::uint64_t number;
    Channel channel;
    Unacked unacked;
    bool has_acked = false;
  };

  void on_method(const Method& method);
  void on_content(Shelf& shelf, Content& content);
  void lose(const Fault& fault);

  void add_shelf_if_needed();
  void fetch(std::uint16_t count);
  std::size_t count_arrived();
  std::size_t await_arrivals(std::size_t enough);
  bool is_empty();

  void ask(const std::function<void()>& request);
  template <class Fields>
  void ask(amqp_method_number_t id, const Fields& fields) {
    ask([&] { shelves_.back().channel.send(id, fields); });
  }
  void answer();
  [[nodiscard]] std::string cannot_read(const std::string& cause) const;

  Runtime& runtime_;
  const std::string queue_;
  const Duration timeout_;

  // The caller's.
  std::uint64_t consumers_started_ = 0;
  std::string consumer_tag_;  ///< Empty while there is no consumer.

  // The loop's.
  std::deque<Shelf> shelves_;
  std::optional<net::Timer> timer_;
  std::function<void(std::optional<Fault>)> answered_;
  std::optional<Fault> lost_;
  std::deque<Content> arrived_;
  std::optional<std::size_t> awaited_;  ///< The size of `arrived_` that the caller waits for.

  // Written only while the caller waits.
  bool timed_out_ = false;
  bool empty_ = false;
};

}  // namespace ferry::rabbitmq
