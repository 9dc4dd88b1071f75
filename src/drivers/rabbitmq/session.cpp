#include "drivers/rabbitmq/session.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/text.hpp"
#include "core/wire.hpp"
#include "drivers/rabbitmq/channel.hpp"
#include "drivers/rabbitmq/fields.hpp"

namespace ferry::rabbitmq {
namespace {

using namespace std::string_view_literals;

constexpr auto protocol_header = "AMQP\0\0\x09\x01"sv;
constexpr std::size_t max_backlog = std::size_t{1} << 20U;
constexpr int beats_per_period = 2;

Fault fault_of(const amqp_connection_close_t& close) {
  const int code = close.reply_code;
  return {.text = printable(view(close.reply_text)),
          .code = code,
          .permanent = code == AMQP_ACCESS_REFUSED || code == AMQP_NOT_ALLOWED ||
                       code == AMQP_COMMAND_INVALID || code == AMQP_NOT_IMPLEMENTED};
}

}  // namespace

Session::Session(net::EventLoop& loop, const Options& options, const Logger& logger, Login login,
                 Owner& owner)
    : options_(options), logger_(logger), login_(std::move(login)), owner_(owner), timer_(loop) {
  net::Stream::Listener& listener = *this;
  stream_.emplace(loop, net::StreamOptions{login_.address, options.tls, options.connect_timeout},
                  listener);
  stream_->write(protocol_header);
  timer_.start(options.connect_timeout,
               [this] { fail("no login within " + core::describe(options_.connect_timeout)); });
}

void Session::close() {
  const amqp_connection_close_t goodbye{AMQP_REPLY_SUCCESS, borrow("closed"), 0, 0};
  send(0, {AMQP_CONNECTION_CLOSE_METHOD, &goodbye});
}

void Session::fail_channels(const Fault& fault) {
  // One at a time, since a listener may destroy other channels.
  while (!channels_.empty()) {
    Channel* channel = channels_.extract(channels_.begin()).mapped();
    if (channel != nullptr) channel->on_lost(fault);
  }
}

std::optional<std::uint16_t> Session::attach(Channel& channel) {
  if (channels_.size() >= channel_max_) return std::nullopt;
  do {
    last_channel_ = static_cast<std::uint16_t>(last_channel_ % channel_max_ + 1);
  } while (!channels_.emplace(last_channel_, &channel).second);
  return last_channel_;
}

void Session::detach(std::uint16_t number, bool closing) {
  if (closing) {
    channels_[number] = nullptr;
  } else {
    channels_.erase(number);
  }
}

void Session::send(std::uint16_t channel, const Method& method) {
  const auto payload = encode(method, method_buffer_);
  if (!payload) return fail(std::string(amqp_method_name(method.id)) + " is too long", true);
  write({AMQP_FRAME_METHOD, channel, *payload});
}

void Session::send_content(std::uint16_t channel, std::string_view properties,
                           std::string_view body) {
  write({AMQP_FRAME_HEADER, channel, ContentHeader{body.size(), properties}.encode()});
  const std::size_t piece = frame_size_ - Frame::overhead;
  for (std::size_t sent = 0; sent < body.size(); sent += piece) {
    write({AMQP_FRAME_BODY, channel, body.substr(sent, piece)});
  }
  if (stream_ && stream_->backlog() >= max_backlog) backed_up_ = true;
}

std::size_t Session::largest_properties() const {
  return frame_size_ - Frame::overhead - ContentHeader::head_size;
}

void Session::on_data(std::string_view bytes) {
  silent_beats_ = 0;
  reader_.feed(bytes);
  try {
    while (stream_) {
      const auto frame = reader_.next();
      if (!frame) break;
      dispatch(*frame);
    }
  } catch (const ProtocolError& error) {
    fail(error.what(), major_version_ == 0);
  }
}

void Session::on_written() {
  if (!backed_up_ || stream_->backlog() > max_backlog / 2) return;
  backed_up_ = false;
  tell_writable();
}

void Session::on_closed(const net::StreamError& error) {
  end({.text = error.text, .permanent = error.configuration});
}

void Session::dispatch(const Frame& frame) {
  if (frame.channel == 0) {
    if (frame.type == AMQP_FRAME_METHOD) on_method(decode_method(frame.payload, pool_));
    return;
  }
  const auto found = channels_.find(frame.channel);
  if (found == channels_.end()) return;
  if (found->second == nullptr) return on_frame_of_detached(frame);
  found->second->on_frame(frame, pool_);
}

void Session::on_frame_of_detached(const Frame& frame) {
  if (frame.type != AMQP_FRAME_METHOD) return;
  const auto id = decode_method(frame.payload, pool_).id;
  // If the two closes crossed, each side still answers the other's.
  if (id == AMQP_CHANNEL_CLOSE_METHOD) send(frame.channel, {AMQP_CHANNEL_CLOSE_OK_METHOD});
  if (id == AMQP_CHANNEL_CLOSE_OK_METHOD) channels_.erase(frame.channel);
}

void Session::on_method(const Method& method) {
  switch (method.id) {
    case AMQP_CONNECTION_START_METHOD:
      return log_in(method.as<amqp_connection_start_t>());
    case AMQP_CONNECTION_TUNE_METHOD:
      return tune(method.as<amqp_connection_tune_t>());
    case AMQP_CONNECTION_OPEN_OK_METHOD:
      timer_.cancel();
      if (options_.heartbeat.count() > 0) beat();
      return owner_.on_logged_in();
    case AMQP_CONNECTION_BLOCKED_METHOD:
      blocked_ = printable(view(method.as<amqp_connection_blocked_t>().reason));
      return logger_.warn("RabbitMQ blocks publishing", {{"reason", *blocked_}});
    case AMQP_CONNECTION_UNBLOCKED_METHOD:
      blocked_.reset();
      logger_.info("RabbitMQ accepts publishing again");
      return tell_writable();
    case AMQP_CONNECTION_CLOSE_METHOD: {
      Fault fault = fault_of(method.as<amqp_connection_close_t>());
      fault.text = printable(to_string(login_.address)) + ": " + fault.text;
      return end(std::move(fault));
    }
    case AMQP_CONNECTION_CLOSE_OK_METHOD:
      return fail("the connection is closed");
    default:
      return;
  }
}

void Session::log_in(const amqp_connection_start_t& start) {
  const auto version = find_text(start.server_properties, "version");
  major_version_ =
      static_cast<int>(core::parse_integer(version.substr(0, version.find('.'))).value_or(4));

  const auto mechanism = options_.certificate_login ? "EXTERNAL"sv : "PLAIN"sv;
  if (view(start.mechanisms).find(mechanism) == std::string_view::npos) {
    return fail("the broker does not offer " + std::string(mechanism) + " login, only " +
                    core::quote(view(start.mechanisms)),
                true);
  }
  const Arguments supported{{"authentication_failure_close", true},
                            {"basic.nack", true},
                            {"connection.blocked", true},
                            {"consumer_cancel_notify", true},
                            {"publisher_confirms", true}};
  Table capabilities(supported);
  Table client;
  client.add_text("product", "Ferry");
  client.add_text("connection_name", login_.name);
  client.add_table("capabilities", capabilities);
  const auto& [user, password] = login_.credentials;
  const std::string response = options_.certificate_login ? "" : '\0' + user + '\0' + password;
  const amqp_connection_start_ok_t answer{client.get(), borrow(mechanism), borrow(response),
                                          borrow("en_US")};
  send(0, {AMQP_CONNECTION_START_OK_METHOD, &answer});
}

void Session::tune(const amqp_connection_tune_t& offer) {
  // Zero stands for no limit.
  channel_max_ =
      offer.channel_max != 0 ? offer.channel_max : std::numeric_limits<std::uint16_t>::max();
  if (offer.frame_max != 0) {
    frame_size_ = std::clamp<std::size_t>(offer.frame_max, AMQP_FRAME_MIN_SIZE, max_frame_size);
  }
  const amqp_connection_tune_ok_t answer{channel_max_, static_cast<std::uint32_t>(frame_size_),
                                         static_cast<std::uint16_t>(options_.heartbeat.count())};
  send(0, {AMQP_CONNECTION_TUNE_OK_METHOD, &answer});
  const amqp_connection_open_t open{borrow(options_.vhost), borrow(""), 0};
  send(0, {AMQP_CONNECTION_OPEN_METHOD, &open});
}

// Beats are counted, and not timed, so that a process that was suspended does not blame the broker.
void Session::beat() {
  if (++silent_beats_ > 2 * beats_per_period) {
    return fail("no heartbeat for " + core::describe(2 * options_.heartbeat));
  }
  if (stream_->backlog() == 0) write({.type = AMQP_FRAME_HEARTBEAT});
  timer_.start(Duration(options_.heartbeat) / beats_per_period, [this] { beat(); });
}

void Session::tell_writable() {
  // By number, since a listener may open and close channels.
  for (auto next = channels_.begin(); next != channels_.end();) {
    const auto [number, channel] = *next;
    if (channel != nullptr) channel->on_writable();
    next = channels_.upper_bound(number);
  }
}

void Session::write(const Frame& frame) {
  if (!stream_) return;
  constexpr char end_mark = static_cast<char>(AMQP_FRAME_END);
  const auto head = frame.head();
  stream_->write({head.data(), head.size()});
  stream_->write(frame.payload);
  stream_->write({&end_mark, 1});
}

void Session::fail(const std::string& cause, bool permanent) {
  end({.text = printable(to_string(login_.address)) + ": " + cause, .permanent = permanent});
}

// The owner hears of it later, so that no caller has the session destroyed under it.
void Session::end(Fault fault) {
  if (!stream_) return;
  stream_.reset();
  backed_up_ = true;
  timer_.start(Duration::zero(), [this, fault = std::move(fault)] { owner_.on_ended(fault); });
}

}  // namespace ferry::rabbitmq
