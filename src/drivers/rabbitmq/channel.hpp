#pragma once

#include <cstdint>
#include <string>

#include "drivers/rabbitmq/frames.hpp"
#include "net/event_loop.hpp"

namespace ferry::rabbitmq {

class Connector;
class Session;

/// A message that the broker delivered, handed over on request, or returned.
struct Content {
  std::uint64_t tag = 0;
  bool redelivered = false;
  std::string exchange{};
  std::string routing_key{};
  std::string properties{};  ///< Still encoded.
  std::string body{};
};

/// One AMQP channel. It waits for its connector to have a connection, and ends with that one.
class Channel {
 public:
  /// Never called from within a call on the channel. Each call may destroy the channel.
  class Listener {
   public:
    /// Only now may methods be sent.
    virtual void on_open() = 0;
    virtual void on_method(const Method& method) = 0;
    /// The listener may move from `content`.
    virtual void on_content(Content& /*content*/) {}
    virtual void on_writable() {}
    /// The last call.
    virtual void on_closed(const Fault& fault) = 0;

   protected:
    ~Listener() = default;
  };

  Channel(Connector& connector, Listener& listener);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  /// Closes it, which gives back what it holds. The listener hears nothing more.
  ~Channel();

  [[nodiscard]] bool is_open() const { return state_ == State::open; }
  /// These three need an open channel.
  [[nodiscard]] const Session& session() const { return *session_; }
  template <class Fields>
  void send(amqp_method_number_t id, const Fields& fields) {
    send({id, &fields});
  }
  void send_content(std::string_view properties, std::string_view body);

  /// Closes an open channel. `on_closed` follows once the broker has seen all that was sent.
  void close();

 private:
  friend class Connector;
  friend class Session;
  enum class State { waiting, opening, open, closing, closed };

  void open_on(Session& session);
  void refuse(Fault fault);
  void on_frame(const Frame& frame, Pool& pool);
  void on_writable();
  void on_lost(const Fault& fault);

  void send(const Method& method);
  void on_method(const Method& method);
  void on_close(const amqp_channel_close_t& close);
  void begin_content(amqp_bytes_t exchange, amqp_bytes_t routing_key, std::uint64_t tag,
                     amqp_boolean_t redelivered);
  void end(const Fault& fault);

  Connector& connector_;
  Listener& listener_;
  net::Timer refusal_;
  State state_ = State::waiting;
  Session* session_ = nullptr;
  std::uint16_t number_ = 0;
  Content content_;
  std::uint64_t body_size_ = 0;
};

}  // namespace ferry::rabbitmq
