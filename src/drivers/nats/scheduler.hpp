#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "drivers/nats/puller.hpp"
#include "drivers/nats/sender.hpp"

namespace ferry::nats {

/// Moves a source's delayed messages to its work stream as they come due.
///
/// Each is handed back with the time that it has left, so the server holds both the message and its
/// timer. It waits in a stream and a consumer of its own, where it takes no room from other work.
class Scheduler {
 public:
  Scheduler(Client& client, Sender& sender, const Source& source, Logger logger,
            net::OnFault on_trouble);

  /// Call it again after each run of events.
  void run();
  void stop();
  [[nodiscard]] bool is_stopped() const { return puller_.is_stopped() && busy_ == 0; }
  [[nodiscard]] bool is_failing() const { return puller_.is_failing(); }
  /// The connection has gone. What was taken from it comes again after its ack wait.
  void forget();

 private:
  struct Early {
    std::string ack_subject;
    Timestamp due;
  };

  void on_message(Received message);
  void move(Received message, Headers headers);
  void hand_back(Early early);
  void send_naks();

  Client& client_;
  Sender& sender_;
  Stream work_;
  Logger logger_;
  Puller puller_;
  std::size_t busy_ = 0;  ///< Moves and runs of naks that await an answer.
  std::vector<Early> early_;
  net::Timer tick_;
  bool failing_ = false;
};

}  // namespace ferry::nats
