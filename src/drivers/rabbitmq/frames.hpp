#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "drivers/rabbitmq/amqp.hpp"

namespace ferry::rabbitmq {

struct ProtocolError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Frame {
  /// Type, channel and size come before the payload, and an end mark after it.
  static constexpr std::size_t head_size = 7;
  static constexpr std::size_t overhead = head_size + 1;

  std::uint8_t type = 0;
  std::uint16_t channel = 0;
  std::string_view payload{};

  [[nodiscard]] std::array<char, head_size> head() const;
};

/// Cuts a stream of bytes into frames.
class FrameReader {
 public:
  /// Invalidates the frames that `next` has returned.
  void feed(std::string_view bytes);
  /// Nothing until a whole frame has come. Throws `ProtocolError`.
  std::optional<Frame> next();

 private:
  std::string buffer_;
  std::size_t read_ = 0;
};

/// The payload of a method frame, written into `buffer`. Nothing if it does not fit.
std::optional<std::string_view> encode(const Method& method, std::string& buffer);
/// The result points into `payload` and `pool`. Throws `ProtocolError`.
Method decode_method(std::string_view payload, Pool& pool);

/// The payload of a header frame.
struct ContentHeader {
  static constexpr std::size_t head_size = 12;

  std::uint64_t body_size = 0;
  std::string_view properties{};

  /// Throws `ProtocolError`.
  static ContentHeader decode(std::string_view payload);
  [[nodiscard]] std::string encode() const;
};

}  // namespace ferry::rabbitmq
