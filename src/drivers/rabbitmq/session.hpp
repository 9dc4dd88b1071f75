#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include <ferry/drivers/rabbitmq.hpp>

#include "drivers/rabbitmq/frames.hpp"
#include "net/stream.hpp"

namespace ferry::rabbitmq {

class Channel;

/// One AMQP connection, from its login to its end: heartbeats, and the frames of its channels.
class Session final : private net::Stream::Listener {
 public:
  class Owner {
   public:
    virtual void on_logged_in() = 0;
    /// The last call, which may destroy the session. Call `fail_channels` first.
    virtual void on_ended(const Fault& fault) = 0;

   protected:
    ~Owner() = default;
  };

  struct Login {
    net::Address address;
    Credentials credentials;
    std::string name;
  };

  Session(net::EventLoop& loop, const Options& options, const Logger& logger, Login login,
          Owner& owner);

  /// Says goodbye. `on_ended` follows, unless the broker is silent.
  void close();
  void fail_channels(const Fault& fault);

  /// Returns the channel's number, or nothing if all are taken.
  std::optional<std::uint16_t> attach(Channel& channel);
  /// The number stays taken until the broker confirms the close, if one was sent.
  void detach(std::uint16_t number, bool closing);

  void send(std::uint16_t channel, const Method& method);
  void send_content(std::uint16_t channel, std::string_view properties, std::string_view body);

  /// Nothing more should be published until channels hear `on_writable`.
  [[nodiscard]] bool congested() const { return backed_up_ || blocked_; }
  /// The broker's reason, while an alarm keeps it from reading.
  [[nodiscard]] const std::optional<std::string>& blocked() const { return blocked_; }
  [[nodiscard]] std::size_t largest_properties() const;
  [[nodiscard]] int major_version() const { return major_version_; }

 private:
  void on_connected() override {}
  void on_data(std::string_view bytes) override;
  void on_written() override;
  void on_closed(const net::StreamError& error) override;

  void dispatch(const Frame& frame);
  void on_frame_of_detached(const Frame& frame);
  void on_method(const Method& method);
  void log_in(const amqp_connection_start_t& start);
  void tune(const amqp_connection_tune_t& offer);
  void beat();
  void tell_writable();
  void write(const Frame& frame);
  void fail(const std::string& cause, bool permanent = false);
  void end(Fault fault);

  const Options& options_;
  const Logger& logger_;
  const Login login_;
  Owner& owner_;

  std::optional<net::Stream> stream_;  ///< Gone once the session has ended.
  net::Timer timer_;                   ///< Times the login, then the heartbeats, then `on_ended`.
  FrameReader reader_;
  Pool pool_;
  std::string method_buffer_ = std::string(max_frame_size - Frame::overhead, '\0');

  std::map<std::uint16_t, Channel*> channels_;  ///< Null for one that is detached and closing.
  std::uint16_t last_channel_ = 0;
  std::uint16_t channel_max_ = 0;
  std::size_t frame_size_ = max_frame_size;
  int major_version_ = 0;
  int silent_beats_ = 0;
  bool backed_up_ = false;
  std::optional<std::string> blocked_;
};

}  // namespace ferry::rabbitmq
