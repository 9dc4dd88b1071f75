// Ferry against plain rabbitmq-c loops, on a quorum queue.

#include <charconv>
#include <deque>

#include <ferry/drivers/rabbitmq.hpp>
#include <ferry/ferry.hpp>

#include "drivers/rabbitmq/raw_client.hpp"
#include "harness/harness.hpp"
#include "order.hpp"

namespace ferry::bench {
namespace {

using rabbitmq::borrow;
using rabbitmq::RawClient;

constexpr int prefetch = 256;
constexpr std::size_t ack_every = 64;
constexpr std::size_t publish_window = 1000;
constexpr auto channel = RawClient::channel;

constexpr auto orders = queue<"bench-orders">(event<"order.placed", Order>);
const std::string queue_name = "bench-orders";
const ConsumerOptions consumer{.prefetch = prefetch, .dead_letters = DeadLetters::off()};
const Options quiet{.log = {.level = LogLevel::warn}};

std::string url() {
  return require_env("FERRY_TEST_RABBITMQ_URL");
}

std::shared_ptr<Driver> new_driver() {
  return rabbitmq::driver(rabbitmq::parse_url(url()));
}

void remove_queue(Run& /*run*/) {
  RawClient(url()).remove(queue_name);
}

void make_queue(Run& run) {
  remove_queue(run);
  connect(new_driver(), quiet).declare(queue_name, consumer);
}

/// Waits for a confirmation, and returns the highest tag that has had one.
std::uint64_t await_confirm(const RawClient& client) {
  amqp_method_t method{};
  amqp_maybe_release_buffers(client.get());
  RawClient::require(
      amqp_simple_wait_method(client.get(), channel, AMQP_BASIC_ACK_METHOD, &method) == 0,
      "get a confirmation");
  return static_cast<amqp_basic_ack_t*>(method.decoded)->delivery_tag;
}

/// Sends what Ferry would, with as many unconfirmed. One queue confirms in order.
void publish_raw(const RawClient& client, std::size_t count) {
  RawClient::require(amqp_confirm_select(client.get(), channel) != nullptr, "select confirms");
  amqp_basic_properties_t properties{};
  properties._flags = AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_TYPE_FLAG |
                      AMQP_BASIC_CONTENT_TYPE_FLAG | AMQP_BASIC_MESSAGE_ID_FLAG |
                      AMQP_BASIC_TIMESTAMP_FLAG;
  properties.delivery_mode = AMQP_DELIVERY_PERSISTENT;
  properties.type = borrow("order.placed");
  properties.content_type = borrow("application/json");
  properties.message_id = borrow("0b7c1e52-6f0a-4d3e-9a41-5c2d8e7f6a10");
  properties.timestamp = 1'700'000'000;
  std::uint64_t confirmed = 0;
  for (std::size_t sent = 0; sent < count; ++sent) {
    while (sent - confirmed >= publish_window) confirmed = await_confirm(client);
    client.publish(queue_name, order_json(sent), properties);
  }
  while (confirmed < count) confirmed = await_confirm(client);
}

void fill_queue(Run& run) {
  make_queue(run);
  publish_raw(RawClient(url()), run.messages());
}

void consume_with_ferry(Run& run) {
  App app{new_driver(), quiet};
  app.consume(orders, consumer,
              on<"order.placed">([&](const Order& order) { run.arrived(sequence_of(order)); }));
  app.connection().declare(queue_name, consumer);
  run.start();
  app.start();
  run.wait_for_all();
  run.stop();
}

/// It reads the order's id, and parses nothing else.
void consume_raw(Run& run) {
  const RawClient client{url()};
  run.start();
  amqp_basic_qos(client.get(), channel, 0, prefetch, 0);
  amqp_basic_consume(client.get(), channel, borrow(queue_name), amqp_empty_bytes, 0, 0, 0,
                     amqp_empty_table);
  for (std::size_t count = 1; count <= run.messages(); ++count) {
    amqp_envelope_t envelope;
    amqp_maybe_release_buffers(client.get());
    const auto reply = amqp_consume_message(client.get(), &envelope, nullptr, 0);
    RawClient::require(reply.reply_type == AMQP_RESPONSE_NORMAL, "consume");
    const std::string_view body = rabbitmq::view(envelope.message.body);
    std::int64_t id = 0;
    std::from_chars(&body[body.find(':') + 1], &body.back(), id);
    run.arrived(id - first_order_id);
    if (count % ack_every == 0) amqp_basic_ack(client.get(), channel, envelope.delivery_tag, 1);
    amqp_destroy_envelope(&envelope);
  }
  run.stop();
}

void publish_with_ferry(Run& run) {
  const Connection connection = connect(new_driver(), quiet);
  const auto publisher = connection.publisher(orders);
  std::deque<PendingPublish> pending;
  run.start();
  for (std::size_t sent = 0; sent < run.messages(); ++sent) {
    if (pending.size() == publish_window) {
      pending.front().get();
      pending.pop_front();
    }
    pending.push_back(publisher.publish_async(make_order(sent)));
  }
  for (const PendingPublish& publish : pending) publish.get();
  run.stop();
  run.confirmed(connection.count(queue_name).ready.value_or(0));
}

void publish_with_rabbitmq_c(Run& run) {
  const RawClient client{url()};
  run.start();
  publish_raw(client, run.messages());
  run.stop();
  run.confirmed(client.look_at(queue_name).message_count);
}

Suite suite() {
  return {.pairs = {{.name = "consume",
                     .baseline = "a rabbitmq-c loop that acks every 64th message",
                     .target = 0.9,
                     .target_mib = 20,
                     .messages = 100'000,
                     .prepare = fill_queue,
                     .run_ferry = consume_with_ferry,
                     .run_baseline = consume_raw,
                     .clean_up = remove_queue},
                    {.name = "publish",
                     .baseline = "a rabbitmq-c loop with 1,000 unconfirmed messages",
                     .target = 0.9,
                     .messages = 50'000,
                     .prepare = make_queue,
                     .run_ferry = publish_with_ferry,
                     .run_baseline = publish_with_rabbitmq_c,
                     .clean_up = remove_queue}}};
}

}  // namespace
}  // namespace ferry::bench

int main(int argc, char** argv) {
  return ferry::bench::run_suite(argc, argv, ferry::bench::suite());
}
