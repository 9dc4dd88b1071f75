#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <variant>
#include <vector>

#include <ferry/drivers/nats.hpp>

#include "net/client/gate.hpp"

namespace ferry::nats {

/// A message to send.
struct Frame {
  std::string subject{};
  std::string body{};
  Headers headers{};
  /// At most one of these says where replies go.
  std::uint64_t request = 0;
  std::uint64_t inbox = 0;
};

/// A message that arrived.
struct Received {
  std::string reply{};
  std::string headers{};  ///< The whole block.
  std::string body{};
};

/// Counts the wires whose threads still run, so that a process need not exit under them.
class Wires {
 public:
  void add(int change);
  void wait_for_none(Deadline deadline);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int count_ = 0;
};

/// One connection of nats.c. Its calls can block on a dead server, so a thread that nothing depends
/// on makes them all: orders go to it, and events come back. No member here blocks.
class Wire {
 public:
  struct OpenInbox {
    std::uint64_t inbox;
    std::string subject{};  ///< Empty for one that only `Frame::inbox` leads to.
  };
  /// What the server has sent already still arrives.
  struct CloseInbox {
    std::uint64_t inbox;
  };
  using Order = std::variant<Frame, OpenInbox, CloseInbox>;

  struct Event {
    enum class Kind { connected, ended, complaint, reply, unsent, message, inbox_closed };
    Kind kind{};
    std::uint64_t id = 0;  ///< The request or the inbox.
    Received message{};
    net::Fault fault{};
  };

  /// Starts to connect. `notify` says, from any thread, that there are events to take.
  Wire(const Options& options, net::Address server, std::shared_ptr<Wires> wires,
       std::function<void()> notify);
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  /// Drops the orders that wait. `notify` is not called again.
  ~Wire();

  void send(std::vector<Order> orders);
  std::vector<Event> take_events();

 private:
  class Worker;
  std::shared_ptr<Worker> worker_;
};

}  // namespace ferry::nats
