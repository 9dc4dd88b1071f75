#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "drivers/rabbitmq/fields.hpp"

#if __has_include(<rabbitmq-c/tcp_socket.h>)
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp_tcp_socket.h>
#endif

namespace ferry::rabbitmq {

/// rabbitmq-c's own blocking client, on one channel. It throws if the broker objects.
class RawClient {
 public:
  static constexpr amqp_channel_t channel = 1;

  explicit RawClient(std::string url) {
    amqp_connection_info to{};
    require(amqp_parse_url(url.data(), &to) == AMQP_STATUS_OK, "read the URL");
    require(amqp_socket_open(amqp_tcp_socket_new(get()), to.host, to.port) == AMQP_STATUS_OK,
            "connect");
    const auto login = amqp_login(get(), to.vhost, 0, AMQP_DEFAULT_FRAME_SIZE, 0,
                                  AMQP_SASL_METHOD_PLAIN, to.user, to.password);
    require(login.reply_type == AMQP_RESPONSE_NORMAL, "log in");
    require(amqp_channel_open(get(), channel) != nullptr, "open a channel");
  }
  RawClient(const RawClient&) = delete;
  RawClient& operator=(const RawClient&) = delete;
  ~RawClient() { amqp_connection_close(get(), AMQP_REPLY_SUCCESS); }

  [[nodiscard]] amqp_connection_state_t get() const { return state_.get(); }

  /// Fails if the queue exists with other arguments.
  void declare(const std::string& queue, const Arguments& arguments = {}) const {
    require(amqp_queue_declare(get(), channel, borrow(queue), 0, /*durable=*/1, 0, 0,
                               Table(arguments).get()) != nullptr,
            "declare " + queue);
  }

  [[nodiscard]] amqp_queue_declare_ok_t look_at(const std::string& queue) const {
    const auto* found =
        amqp_queue_declare(get(), channel, borrow(queue), /*passive=*/1, 0, 0, 0, amqp_empty_table);
    require(found != nullptr, "find " + queue);
    return *found;
  }

  void remove(const std::string& queue) const {
    require(amqp_queue_delete(get(), channel, borrow(queue), 0, 0) != nullptr, "delete " + queue);
  }

  void publish(const std::string& queue, std::string_view body,
               const amqp_basic_properties_t& properties = {}) const {
    require(amqp_basic_publish(get(), channel, amqp_empty_bytes, borrow(queue), 0, 0, &properties,
                               borrow(body)) == AMQP_STATUS_OK,
            "publish");
  }

  static void require(bool succeeded, const std::string& action) {
    if (!succeeded) throw std::runtime_error("rabbitmq-c could not " + action);
  }

 private:
  struct Destroy {
    void operator()(amqp_connection_state_t state) const { amqp_destroy_connection(state); }
  };
  std::unique_ptr<amqp_connection_state_t_, Destroy> state_{amqp_new_connection()};
};

}  // namespace ferry::rabbitmq
