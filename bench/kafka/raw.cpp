#include "raw.hpp"

#include <array>
#include <stdexcept>

#include "drivers/kafka/client.hpp"
#include "drivers/kafka/settings.hpp"

namespace ferry::bench {
namespace {

constexpr int timeout_ms = 60'000;
constexpr int offsets_stored_every = 256;

kafka::Client new_producer() {
  return {RD_KAFKA_PRODUCER, kafka::producer_properties(broker_options()), Logger(), kafka::now()};
}

class TopicWriter final : public RawPublisher {
 public:
  explicit TopicWriter(Work work) : work_{std::move(work)} {}

  void send(std::size_t sequence) override {
    while (unconfirmed_ >= work_.window) await_reports();
    auto body = encode(make_order(sequence, work_.body_size));
    auto key = work_.key_of(sequence);
    auto* headers = rd_kafka_headers_new(3);
    rd_kafka_header_add(headers, "x-ferry-id", -1, "00000000-0000-4000-8000-000000000000", -1);
    rd_kafka_header_add(headers, "x-ferry-type", -1, "order.placed", -1);
    rd_kafka_header_add(headers, "content-type", -1, "application/json", -1);
    const std::array<rd_kafka_vu_t, 5> fields{{
        {RD_KAFKA_VTYPE_RKT, {.rkt = topic_.get()}},
        {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
        {RD_KAFKA_VTYPE_KEY, {.mem = {key.data(), key.size()}}},
        {RD_KAFKA_VTYPE_VALUE, {.mem = {body.data(), body.size()}}},
        {RD_KAFKA_VTYPE_HEADERS, {.headers = headers}},
    }};
    if (const kafka::ErrorHandle error{
            rd_kafka_produceva(producer_.get(), fields.data(), fields.size())}) {
      throw std::runtime_error(rd_kafka_error_string(error.get()));
    }
    ++unconfirmed_;
  }

  void await_confirms() override {
    while (unconfirmed_ > 0) await_reports();
  }

 private:
  void await_reports() {
    const auto event = producer_.next_event(timeout_ms);
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_DR) {
      throw std::runtime_error("no delivery report came");
    }
    for (; const auto* report = rd_kafka_event_message_next(event.get()); --unconfirmed_) {
      if (report->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        throw std::runtime_error(rd_kafka_err2str(report->err));
      }
    }
  }

  Work work_;
  kafka::Client producer_ = new_producer();
  kafka::Topic topic_ = producer_.topic(work_.queue);
  int unconfirmed_ = 0;
};

kafka::Handle<rd_kafka_t, rd_kafka_destroy> subscribed_consumer(const Work& work) {
  const auto options = broker_options();
  const kafka::Properties properties{
      {"bootstrap.servers", options.brokers.at(0)},
      {"group.id", work.group},
      {"auto.offset.reset", "earliest"},
      {"auto.commit.interval.ms", std::to_string(options.commit_interval.count())},
      {"enable.auto.offset.store", "false"},
      {"socket.nagle.disable", "true"},
      // A buffer that never fills, since a full one can stop librdkafka for a second.
      {"queued.min.messages", "10000000"},
      {"queued.max.messages.kbytes", "2097151"}};
  std::array<char, 256> error{};
  auto* configuration = rd_kafka_conf_new();
  for (const auto& [name, value] : properties) {
    rd_kafka_conf_set(configuration, name.c_str(), value.c_str(), error.data(), error.size());
  }
  kafka::Handle<rd_kafka_t, rd_kafka_destroy> consumer(
      rd_kafka_new(RD_KAFKA_CONSUMER, configuration, error.data(), error.size()));
  if (!consumer) throw std::runtime_error(error.data());
  rd_kafka_poll_set_consumer(consumer.get());
  const auto topics = kafka::new_partition_list();
  kafka::add_partition(topics, work.queue, RD_KAFKA_PARTITION_UA, RD_KAFKA_OFFSET_INVALID);
  rd_kafka_subscribe(consumer.get(), topics.get());
  return consumer;
}

}  // namespace

kafka::Options broker_options() {
  auto options = kafka::parse_url(require_env("FERRY_TEST_KAFKA_URL"));
  options.partitions = partitions;
  return options;
}

void raw_consume(const Work& work, Run& run) {
  const auto consumer = subscribed_consumer(work);
  const auto handled_up_to = kafka::new_partition_list();
  for (int partition = 0; partition < partitions; ++partition) {
    kafka::add_partition(handled_up_to, work.queue, partition, RD_KAFKA_OFFSET_INVALID);
  }
  for (int handled = 1; !run.all_arrived(); ++handled) {
    const kafka::Record record(rd_kafka_consumer_poll(consumer.get(), timeout_ms));
    if (!record) throw std::runtime_error("no record came");
    if (record->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      throw std::runtime_error(rd_kafka_message_errstr(record.get()));
    }
    const std::string_view body(static_cast<const char*>(record->payload), record->len);
    run.arrived(sequence_of(decode<Order>(body)));
    handled_up_to->elems[record->partition].offset = record->offset + 1;
    if (handled % offsets_stored_every == 0 || run.all_arrived()) {
      rd_kafka_offsets_store(consumer.get(), handled_up_to.get());
    }
  }
  rd_kafka_consumer_close(consumer.get());
}

std::unique_ptr<RawPublisher> raw_publisher(const Work& work, const Run& /*run*/, Pace /*pace*/) {
  return std::make_unique<TopicWriter>(work);
}

void delete_topic(const std::string& topic) {
  const auto admin = new_producer();
  const kafka::Handle<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> request(
      rd_kafka_DeleteTopic_new(topic.c_str()));
  const kafka::Queue results(rd_kafka_queue_new(admin.get()));
  auto* doomed = request.get();
  rd_kafka_DeleteTopics(admin.get(), &doomed, 1, nullptr, results.get());
  const kafka::Event result(rd_kafka_queue_poll(results.get(), timeout_ms));
}

}  // namespace ferry::bench
