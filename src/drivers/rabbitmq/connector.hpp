#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "drivers/rabbitmq/session.hpp"
#include "net/backoff.hpp"

namespace ferry::rabbitmq {

/// Paces attempts to recover. Something that breaks as soon as it is up still counts as failing.
class Pacer {
 public:
  explicit Pacer(const Options& options)
      : backoff_(options.reconnect_delay, options.max_reconnect_delay) {}

  void note_up() { up_since_ = Deadline::clock::now(); }
  Duration next_pause();

 private:
  net::Backoff backoff_;
  std::optional<Deadline> up_since_;
};

/// Provides a connection whenever a channel needs one. Waiting channels go on waiting through an
/// outage, and are told only of a permanent fault.
class Connector final : private Session::Owner {
 public:
  /// `role` tells this connection from the driver's other one.
  Connector(net::EventLoop& loop, const Options& options, const Logger& logger,
            std::string_view role);

  [[nodiscard]] net::EventLoop& loop() const { return loop_; }
  /// Why something asked of the broker may have gone unanswered.
  [[nodiscard]] std::string trouble() const;
  /// It is closed, or has lost its connection and may not make another.
  [[nodiscard]] bool given_up() const { return state_ == State::given_up; }

  /// Says goodbye to the broker, briefly, and ends every channel. Calls `done` by `deadline`.
  void close(Deadline deadline, std::function<void()> done);

 private:
  friend class Channel;
  enum class State { idle, finding, connecting, connected, pausing, given_up };

  /// What one round of attempts works through.
  struct Round {
    std::vector<Host> hosts{};
    Credentials credentials{};
    std::size_t tried = 0;
    Fault fault{};
  };

  void admit(Channel& channel);
  void forget(Channel& channel) { std::erase(waiting_, &channel); }

  void on_logged_in() override;
  void on_ended(const Fault& fault) override;

  void begin_round();
  [[nodiscard]] Round find_round() const;
  void try_next_host();
  void pause();
  void give_up(std::string cause);
  void refuse_waiting();
  void end_session(const Fault& fault);

  net::EventLoop& loop_;
  const Options& options_;
  const Logger& logger_;
  const std::string name_;

  State state_ = State::idle;
  std::unique_ptr<Session> session_;
  std::vector<Channel*> waiting_;
  Round round_;
  std::size_t host_ = 0;  ///< Moves on only when a host fails.
  Fault fault_;           ///< The latest, until there is a connection again.
  bool lost_ = false;     ///< It has had a connection and has none now.
  Pacer pacer_;
  net::Timer timer_;
  std::function<void()> closed_;
  /// Last, since its destructor waits for a thread that uses the rest.
  std::future<void> finding_;
};

}  // namespace ferry::rabbitmq
