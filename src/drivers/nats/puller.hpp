#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

#include "drivers/nats/jetstream.hpp"
#include "drivers/nats/prod.hpp"

namespace ferry::nats {

/// Keeps pull requests waiting at a stream's consumer, for as many messages as there is room for.
///
/// The server does not say which request a message or an error answers. So whenever the count is in
/// doubt the inbox is closed, which voids every request, and pulling starts again with a new one.
class Puller final : private Client::Inbox {
 public:
  using OnMessage = std::function<void(Received, Origin)>;

  Puller(Client& client, Stream stream, std::size_t window, OnMessage on_message,
         net::OnFault on_trouble);

  /// `room` is how many more messages the caller could take now.
  void pull(std::size_t room);
  /// Messages on their way still arrive, until `is_stopped`.
  void stop();
  [[nodiscard]] bool is_stopped() const { return inbox_ == 0; }
  /// There was trouble, and neither a message nor a heartbeat has come since.
  [[nodiscard]] bool is_failing() const { return failing_; }
  /// Runs `task` once no void request waits at the server, which may be now. Server 2.9 would pick
  /// a released message for such a request, and then not offer it again until the ack wait is over.
  void when_tidy(net::Task task) { tidy_.pass(Deadline::max(), std::move(task), nullptr); }
  /// The connection has gone, and its inbox with it.
  void forget() {
    failing_ = false;
    on_closed();
  }

 private:
  void on_message(Received message) override;
  void on_closed() override;
  void watch();
  void give_up(const std::string& cause);
  void close_when_quiet();
  void close();

  Client& client_;
  Stream stream_;
  std::size_t window_;
  OnMessage on_message_;
  net::OnFault on_trouble_;

  std::uint64_t inbox_ = 0;
  bool stopping_ = false;
  bool failing_ = false;
  std::size_t requested_ = 0;
  int silent_beats_ = 0;
  net::Timer watchdog_;
  net::Gate tidy_;
  bool quiet_ = false;  ///< No message has come since the last beat.
  Prod prod_{client_, stream_};
};

}  // namespace ferry::nats
