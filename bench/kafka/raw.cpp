#include "raw.hpp"

#include <array>
#include <stdexcept>

#include <ferry/codec.hpp>

#include "drivers/kafka/client.hpp"
#include "drivers/kafka/settings.hpp"
#include "harness/harness.hpp"
#include "order.hpp"

namespace ferry::bench {
namespace {

constexpr int timeout_ms = 60'000;

kafka::Client client(rd_kafka_type_t type, const kafka::Properties& properties) {
  return {type, properties, Logger(), kafka::now()};
}

void send(const kafka::Client& producer, const kafka::Topic& topic, std::size_t sequence) {
  auto body = encode(make_order(sequence));
  auto key = key_of(sequence);
  auto* headers = rd_kafka_headers_new(3);
  rd_kafka_header_add(headers, "x-ferry-id", -1, "00000000-0000-4000-8000-000000000000", -1);
  rd_kafka_header_add(headers, "x-ferry-type", -1, "order.placed", -1);
  rd_kafka_header_add(headers, "content-type", -1, "application/json", -1);
  const std::array<rd_kafka_vu_t, 5> fields{{
      {RD_KAFKA_VTYPE_RKT, {.rkt = topic.get()}},
      {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
      {RD_KAFKA_VTYPE_KEY, {.mem = {key.data(), key.size()}}},
      {RD_KAFKA_VTYPE_VALUE, {.mem = {body.data(), body.size()}}},
      {RD_KAFKA_VTYPE_HEADERS, {.headers = headers}},
  }};
  if (const kafka::ErrorHandle error{
          rd_kafka_produceva(producer.get(), fields.data(), fields.size())}) {
    throw std::runtime_error(rd_kafka_error_string(error.get()));
  }
}

}  // namespace

kafka::Options broker_options() {
  return kafka::parse_url(require_env("FERRY_TEST_KAFKA_URL"));
}

std::size_t raw_publish(const std::string& topic, std::size_t count) {
  constexpr std::size_t most_pending = 10'000;
  const auto producer = client(RD_KAFKA_PRODUCER, kafka::producer_properties(broker_options()));
  const auto handle = producer.topic(topic);
  std::size_t answered = 0;
  std::size_t confirmed = 0;
  for (std::size_t sent = 0; answered < count;) {
    for (; sent < count && sent - answered < most_pending; ++sent) send(producer, handle, sent);
    const auto event = producer.next_event(timeout_ms);
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_DR) break;
    for (; const auto* report = rd_kafka_event_message_next(event.get()); ++answered) {
      if (report->err == RD_KAFKA_RESP_ERR_NO_ERROR) ++confirmed;
    }
  }
  return confirmed;
}

void raw_consume(const std::string& topic, Run& run) {
  std::array<char, 256> error{};
  auto* configuration = rd_kafka_conf_new();
  const kafka::Properties properties{
      {"bootstrap.servers", broker_options().brokers.at(0)},
      {"group.id", run.name()},
      {"auto.offset.reset", "earliest"},
      {"enable.auto.offset.store", "false"},
      // A buffer that never fills, since a full one can stop librdkafka for a second.
      {"queued.min.messages", "10000000"},
      {"queued.max.messages.kbytes", "2097151"}};
  for (const auto& [name, value] : properties) {
    rd_kafka_conf_set(configuration, name.c_str(), value.c_str(), error.data(), error.size());
  }
  const kafka::Handle<rd_kafka_t, rd_kafka_destroy> consumer(
      rd_kafka_new(RD_KAFKA_CONSUMER, configuration, error.data(), error.size()));
  if (!consumer) throw std::runtime_error(error.data());
  rd_kafka_poll_set_consumer(consumer.get());
  const auto topics = kafka::new_partition_list();
  kafka::add_partition(topics, topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_OFFSET_INVALID);
  rd_kafka_subscribe(consumer.get(), topics.get());

  for (std::size_t count = 0; count < run.messages(); ++count) {
    const kafka::Record record(rd_kafka_consumer_poll(consumer.get(), timeout_ms));
    if (!record || record->err != RD_KAFKA_RESP_ERR_NO_ERROR) break;
    if (count == 0) run.start();
    const std::string_view body(static_cast<const char*>(record->payload), record->len);
    run.arrived(sequence_of(decode<Order>(body)));
    rd_kafka_offset_store(record->rkt, record->partition, record->offset);
  }
  run.stop();
}

void delete_topic(const std::string& topic) {
  const auto admin = client(RD_KAFKA_PRODUCER, kafka::producer_properties(broker_options()));
  const kafka::Handle<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> request(
      rd_kafka_DeleteTopic_new(topic.c_str()));
  const kafka::Queue results(rd_kafka_queue_new(admin.get()));
  auto* doomed = request.get();
  rd_kafka_DeleteTopics(admin.get(), &doomed, 1, nullptr, results.get());
  const kafka::Event result(rd_kafka_queue_poll(results.get(), timeout_ms));
}

}  // namespace ferry::bench
