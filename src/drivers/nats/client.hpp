#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "drivers/nats/wire.hpp"
#include "net/client/channel.hpp"

namespace ferry::nats {

/// How a request ended.
struct Answer {
  enum class Status {
    replied,
    no_responders,  ///< Nothing listens on the subject.
    unsent,
    unknown,    ///< It was sent, and no reply came.
    forbidden,  ///< The same, and the server has said that the user may not send to the subject.
  };

  Status status = Status::replied;
  std::string body{};
  std::string error{};
};

/// A connection as its loop sees it. Frames go out in order, and only while it is up.
class Client final : public net::Channel {
 public:
  using OnAnswer = std::function<void(const Answer&)>;

  /// Hears nothing more once the connection is down.
  class Inbox {
   public:
    virtual void on_message(Received message) = 0;
    virtual void on_closed() = 0;

   protected:
    ~Inbox() = default;
  };

  /// `options` must outlive this. `after_events` follows each run of answers and messages.
  Client(
      net::EventLoop& loop, const Options& options, std::shared_ptr<Wires> wires,
      Observer observer = {}, net::Task after_events = [] {});

  void send(Frame frame) { order(std::move(frame)); }
  /// Answers within the request timeout, and never from within this call.
  void request(Frame frame, OnAnswer on_answer);

  /// With no subject, it gets the replies to the frames that name it.
  std::uint64_t open_inbox(Inbox& inbox, std::string subject = {});
  void close_inbox(std::uint64_t inbox) { order(Wire::CloseInbox{inbox}); }

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] net::EventLoop& loop() const { return loop_; }

 private:
  struct Request {
    OnAnswer on_answer;
    Deadline due;
    std::string subject;
  };

  void dial() override;
  void order(Wire::Order order);
  void take_events();
  void handle(Wire::Event& event);
  void answer(std::uint64_t request, const Answer& answer);
  void note_complaint(std::string text);
  void expire();
  void drop(const net::Fault& cause);
  /// A task for the loop that does nothing if this has gone.
  net::Task guarded(void (Client::*member)());
  void send_orders();

  net::EventLoop& loop_;
  const Options& options_;
  std::shared_ptr<Wires> wires_;
  net::Task after_events_;
  std::shared_ptr<Client*> self_ = std::make_shared<Client*>(this);

  std::size_t attempts_ = 0;
  std::optional<Wire> wire_;
  std::vector<Wire::Order> orders_;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, Request> requests_;  ///< Also in the order of their deadlines.
  std::map<std::uint64_t, Inbox*> inboxes_;
  net::Timer expiry_;
  std::string complaint_;  ///< The server's last, which may be why a request is not answered.
};

}  // namespace ferry::nats
