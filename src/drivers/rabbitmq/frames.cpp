#include "drivers/rabbitmq/frames.hpp"

#include <boost/endian/conversion.hpp>

namespace ferry::rabbitmq {
namespace {

/// The broker may pass the agreed size when it adds headers, since they cannot be split.
constexpr std::size_t largest_payload = 8 * max_frame_size;
constexpr std::size_t method_id_size = sizeof(amqp_method_number_t);

template <class Number>
Number load(std::string_view bytes, std::size_t at) {
  return boost::endian::endian_load<Number, sizeof(Number), boost::endian::order::big>(
      reinterpret_cast<const unsigned char*>(&bytes[at]));
}

template <class Number>
void store(char* to, Number number) {
  boost::endian::endian_store<Number, sizeof(Number), boost::endian::order::big>(
      reinterpret_cast<unsigned char*>(to), number);
}

[[noreturn]] void refuse_bytes() {
  throw ProtocolError(
      "the server does not speak AMQP 0-9-1: check the port, and whether it is TLS");
}

}  // namespace

std::array<char, Frame::head_size> Frame::head() const {
  std::array<char, head_size> bytes{static_cast<char>(type)};
  store(&bytes[1], channel);
  store(&bytes[3], static_cast<std::uint32_t>(payload.size()));
  return bytes;
}

void FrameReader::feed(std::string_view bytes) {
  buffer_.erase(0, read_).append(bytes);
  read_ = 0;
}

std::optional<Frame> FrameReader::next() {
  const auto rest = std::string_view(buffer_).substr(read_);
  if (rest.size() < Frame::head_size) return std::nullopt;
  const auto type = load<std::uint8_t>(rest, 0);
  const std::size_t size = load<std::uint32_t>(rest, 3);
  const bool known = type == AMQP_FRAME_METHOD || type == AMQP_FRAME_HEADER ||
                     type == AMQP_FRAME_BODY || type == AMQP_FRAME_HEARTBEAT;
  if (!known) refuse_bytes();
  if (size > largest_payload) {
    throw ProtocolError("a frame is larger than the limit of " + std::to_string(largest_payload) +
                        " bytes");
  }

  if (rest.size() < size + Frame::overhead) return std::nullopt;
  if (load<std::uint8_t>(rest, Frame::head_size + size) != AMQP_FRAME_END) refuse_bytes();
  read_ += size + Frame::overhead;
  return Frame{type, load<std::uint16_t>(rest, 1), rest.substr(Frame::head_size, size)};
}

std::optional<std::string_view> encode(const Method& method, std::string& buffer) {
  store(buffer.data(), method.id);
  const int size = amqp_encode_method(method.id, const_cast<void*>(method.fields),
                                      {buffer.size() - method_id_size, &buffer[method_id_size]});
  if (size < 0) return std::nullopt;
  return std::string_view(buffer).substr(0, method_id_size + size);
}

Method decode_method(std::string_view payload, Pool& pool) {
  if (payload.size() < method_id_size) refuse_bytes();
  const auto id = load<amqp_method_number_t>(payload, 0);
  void* fields = nullptr;
  if (amqp_decode_method(id, pool.recycled(), borrow(payload.substr(method_id_size)), &fields) <
      0) {
    refuse_bytes();
  }
  return {id, fields};
}

ContentHeader ContentHeader::decode(std::string_view payload) {
  if (payload.size() < head_size) refuse_bytes();
  return {load<std::uint64_t>(payload, 4), payload.substr(head_size)};
}

std::string ContentHeader::encode() const {
  std::string payload(head_size, '\0');
  store<std::uint16_t>(payload.data(), AMQP_BASIC_CLASS);
  store(&payload[4], body_size);
  payload += properties;
  return payload;
}

}  // namespace ferry::rabbitmq
