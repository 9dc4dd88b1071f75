#pragma once

// Only rabbitmq-c's codec is used. Its sockets block, so src/net carries the bytes.

#include <cstddef>
#include <string>
#include <string_view>

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#else
#include <amqp.h>
#endif

namespace ferry::rabbitmq {

/// The most bytes in a name, a routing key or a property.
inline constexpr std::size_t max_short_string = 255;
inline constexpr std::size_t max_frame_size = AMQP_DEFAULT_FRAME_SIZE;

inline std::string_view view(amqp_bytes_t bytes) {
  return {static_cast<const char*>(bytes.bytes), bytes.len};
}

/// The codec only reads its input, though its types are not const.
inline amqp_bytes_t borrow(std::string_view text) {
  return {text.size(), const_cast<char*>(text.data())};
}

inline amqp_bytes_t writable(std::string& buffer) {
  return {buffer.size(), buffer.data()};
}

/// Holds what the codec decodes, until it is recycled.
class Pool {
 public:
  Pool() { init_amqp_pool(&pool_, 4096); }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { empty_amqp_pool(&pool_); }

  amqp_pool_t* get() { return &pool_; }
  amqp_pool_t* recycled() {
    recycle_amqp_pool(&pool_);
    return &pool_;
  }

 private:
  amqp_pool_t pool_{};
};

struct Method {
  amqp_method_number_t id = 0;
  const void* fields = nullptr;

  template <class Fields>
  [[nodiscard]] const Fields& as() const {
    return *static_cast<const Fields*>(fields);
  }
};

/// Why a channel or a connection ended.
struct Fault {
  std::string text{};
  int code = 0;  ///< The broker's reply code, if it gave one.
  /// Trying again will not help until somebody changes something.
  bool permanent = false;
};

}  // namespace ferry::rabbitmq
