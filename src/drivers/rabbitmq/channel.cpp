#include "drivers/rabbitmq/channel.hpp"

#include <ferry/log.hpp>

#include "drivers/rabbitmq/connector.hpp"

namespace ferry::rabbitmq {
namespace {

/// No broker can be set to accept more.
constexpr std::uint64_t largest_body = std::uint64_t{512} << 20U;

}  // namespace

Channel::Channel(Connector& connector, Listener& listener)
    : connector_(connector), listener_(listener), refusal_(connector.loop()) {
  connector.admit(*this);
}

Channel::~Channel() {
  if (state_ == State::waiting) connector_.forget(*this);
  if (session_ == nullptr) return;
  if (state_ != State::closing) close();
  session_->detach(number_, true);
}

void Channel::send(const Method& method) {
  session_->send(number_, method);
}

void Channel::send_content(std::string_view properties, std::string_view body) {
  session_->send_content(number_, properties, body);
}

void Channel::close() {
  send(AMQP_CHANNEL_CLOSE_METHOD, amqp_channel_close_t{AMQP_REPLY_SUCCESS, borrow("closed"), 0, 0});
  state_ = State::closing;
}

void Channel::open_on(Session& session) {
  const auto number = session.attach(*this);
  if (!number) {
    return refuse({.text = "every channel is taken: raise channel_max", .permanent = true});
  }
  session_ = &session;
  number_ = *number;
  state_ = State::opening;
  send(AMQP_CHANNEL_OPEN_METHOD, amqp_channel_open_t{borrow("")});
}

void Channel::refuse(Fault fault) {
  state_ = State::closed;
  refusal_.start(Duration::zero(), [this, fault = std::move(fault)] { on_lost(fault); });
}

void Channel::on_frame(const Frame& frame, Pool& pool) {
  if (frame.type == AMQP_FRAME_METHOD) return on_method(decode_method(frame.payload, pool));
  if (!is_open()) return;
  if (frame.type == AMQP_FRAME_HEADER) {
    const auto header = ContentHeader::decode(frame.payload);
    if (header.body_size > largest_body) throw ProtocolError("a body is larger than 512 MiB");
    body_size_ = header.body_size;
    content_.properties = header.properties;
    content_.body.clear();
    content_.body.reserve(body_size_);
  } else {
    content_.body += frame.payload;
  }
  if (content_.body.size() >= body_size_) listener_.on_content(content_);
}

void Channel::on_writable() {
  if (is_open()) listener_.on_writable();
}

void Channel::on_lost(const Fault& fault) {
  session_ = nullptr;
  state_ = State::closed;
  listener_.on_closed(fault);
}

void Channel::on_method(const Method& method) {
  switch (method.id) {
    case AMQP_CHANNEL_OPEN_OK_METHOD:
      state_ = State::open;
      return listener_.on_open();
    case AMQP_CHANNEL_CLOSE_METHOD:
      return on_close(method.as<amqp_channel_close_t>());
    case AMQP_CHANNEL_CLOSE_OK_METHOD:
      return end({.text = "the channel is closed", .code = AMQP_REPLY_SUCCESS});
    case AMQP_BASIC_DELIVER_METHOD: {
      const auto& it = method.as<amqp_basic_deliver_t>();
      return begin_content(it.exchange, it.routing_key, it.delivery_tag, it.redelivered);
    }
    case AMQP_BASIC_GET_OK_METHOD: {
      const auto& it = method.as<amqp_basic_get_ok_t>();
      return begin_content(it.exchange, it.routing_key, it.delivery_tag, it.redelivered);
    }
    case AMQP_BASIC_RETURN_METHOD: {
      const auto& it = method.as<amqp_basic_return_t>();
      return begin_content(it.exchange, it.routing_key, 0, 0);
    }
    default:
      if (is_open()) listener_.on_method(method);
  }
}

void Channel::on_close(const amqp_channel_close_t& close) {
  send({AMQP_CHANNEL_CLOSE_OK_METHOD});
  // If the two closes crossed, the answer to ours is still to come.
  if (state_ == State::closing) return;
  end({.text = printable(view(close.reply_text)), .code = close.reply_code, .permanent = true});
}

void Channel::begin_content(amqp_bytes_t exchange, amqp_bytes_t routing_key, std::uint64_t tag,
                            amqp_boolean_t redelivered) {
  content_.exchange = view(exchange);
  content_.routing_key = view(routing_key);
  content_.tag = tag;
  content_.redelivered = redelivered != 0;
}

void Channel::end(const Fault& fault) {
  session_->detach(number_, false);
  on_lost(fault);
}

}  // namespace ferry::rabbitmq
