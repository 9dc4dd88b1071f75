#include "raw.hpp"

#include "drivers/rabbitmq/raw_client.hpp"

namespace ferry::bench {
namespace {

using rabbitmq::borrow;
using rabbitmq::RawClient;

constexpr auto channel = RawClient::channel;

/// One queue confirms in order.
class QueueWriter final : public RawPublisher {
 public:
  explicit QueueWriter(Work work) : work_{std::move(work)} {
    RawClient::require(amqp_confirm_select(client_.get(), channel) != nullptr, "select confirms");
    properties_._flags = AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_TYPE_FLAG |
                         AMQP_BASIC_CONTENT_TYPE_FLAG | AMQP_BASIC_MESSAGE_ID_FLAG |
                         AMQP_BASIC_TIMESTAMP_FLAG;
    properties_.delivery_mode = AMQP_DELIVERY_PERSISTENT;
    properties_.type = borrow("order.placed");
    properties_.content_type = borrow("application/json");
    properties_.message_id = borrow("0b7c1e52-6f0a-4d3e-9a41-5c2d8e7f6a10");
    properties_.timestamp = 1'700'000'000;
  }

  void send(std::size_t sequence) override {
    while (sent_ >= confirmed_ + work_.window) await_one();
    client_.publish(work_.queue, encode(make_order(sequence, work_.body_size)), properties_);
    ++sent_;
  }

  void await_confirms() override {
    while (confirmed_ < sent_) await_one();
  }

 private:
  void await_one() {
    amqp_method_t method{};
    amqp_maybe_release_buffers(client_.get());
    RawClient::require(
        amqp_simple_wait_method(client_.get(), channel, AMQP_BASIC_ACK_METHOD, &method) == 0,
        "get a confirmation");
    confirmed_ = static_cast<amqp_basic_ack_t*>(method.decoded)->delivery_tag;
  }

  Work work_;
  RawClient client_{broker_url()};
  amqp_basic_properties_t properties_{};
  std::uint64_t sent_ = 0;
  std::uint64_t confirmed_ = 0;
};

}  // namespace

void raw_consume(const Work& work, Run& run) {
  const RawClient client{broker_url()};
  amqp_basic_qos(client.get(), channel, 0, static_cast<std::uint16_t>(work.window), 0);
  amqp_basic_consume(client.get(), channel, borrow(work.queue), amqp_empty_bytes, 0, 0, 0,
                     amqp_empty_table);
  const int ack_every = work.window / 4;
  for (int handled = 1; !run.all_arrived(); ++handled) {
    amqp_envelope_t envelope;
    amqp_maybe_release_buffers(client.get());
    const auto reply = amqp_consume_message(client.get(), &envelope, nullptr, 0);
    RawClient::require(reply.reply_type == AMQP_RESPONSE_NORMAL, "consume");
    run.arrived(sequence_of(decode<Order>(rabbitmq::view(envelope.message.body))));
    if (handled % ack_every == 0 || run.all_arrived()) {
      amqp_basic_ack(client.get(), channel, envelope.delivery_tag, /*multiple=*/1);
    }
    amqp_destroy_envelope(&envelope);
  }
  // A channel that closes drops the acks that it has not yet passed to a quorum queue.
  static_cast<void>(client.look_at(work.queue));
}

std::unique_ptr<RawPublisher> raw_publisher(const Work& work, const Run& /*run*/, Pace /*pace*/) {
  return std::make_unique<QueueWriter>(work);
}

void delete_queue(const std::string& queue) {
  const RawClient client{broker_url()};
  client.remove(queue);
  client.remove(queue + ".dlq");
}

}  // namespace ferry::bench
