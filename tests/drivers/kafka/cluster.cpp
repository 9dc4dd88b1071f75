#include "cluster.hpp"

#include <algorithm>
#include <filesystem>

#include <netinet/in.h>
#include <sys/socket.h>

#include "drivers/kafka/topics.hpp"

namespace ferry::kafka {
namespace {

using conformance::await;
using conformance::patience;
using Resource = Handle<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy>;

constexpr int timeout_ms = patience.count();

void check(rd_kafka_resp_err_t error) {
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) throw std::runtime_error(rd_kafka_err2str(error));
}

void check(rd_kafka_error_t* error) {
  if (const ErrorHandle owned{error}) throw std::runtime_error(rd_kafka_error_string(error));
}

/// Calls one of librdkafka's admin functions for one item.
template <class Function, class Item>
Event administer(const Client& client, Function function, Item* item) {
  const Queue results(rd_kafka_queue_new(client.get()));
  function(client.get(), &item, 1, nullptr, results.get());
  Event result(rd_kafka_queue_poll(results.get(), timeout_ms));
  check(result ? rd_kafka_event_error(result.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT);
  return result;
}

void request_deletion(const Client& client, const char* topic) {
  const Handle<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> request(
      rd_kafka_DeleteTopic_new(topic));
  administer(client, rd_kafka_DeleteTopics, request.get());
}

char* data_of(const RawRecord::Bytes& bytes) {
  return bytes ? const_cast<char*>(bytes->data()) : nullptr;
}

std::size_t size_of(const RawRecord::Bytes& bytes) {
  return bytes ? bytes->size() : 0;
}

RawRecord::Bytes bytes_at(const void* data, std::size_t size) {
  if (data == nullptr) return std::nullopt;
  return std::string(static_cast<const char*>(data), size);
}

void send(const Client& producer, const std::string& topic, const std::vector<RawRecord>& records) {
  for (const RawRecord& record : records) {
    auto* headers = rd_kafka_headers_new(record.headers.size());
    for (const auto& [name, value] : record.headers) {
      rd_kafka_header_add(headers, name.c_str(), -1, data_of(value),
                          static_cast<ssize_t>(size_of(value)));
    }
    const std::vector<rd_kafka_vu_t> fields{
        {RD_KAFKA_VTYPE_TOPIC, {.cstr = topic.c_str()}},
        {RD_KAFKA_VTYPE_PARTITION, {.i32 = record.partition}},
        {RD_KAFKA_VTYPE_KEY, {.mem = {data_of(record.key), size_of(record.key)}}},
        {RD_KAFKA_VTYPE_VALUE, {.mem = {data_of(record.value), size_of(record.value)}}},
        {RD_KAFKA_VTYPE_HEADERS, {.headers = headers}}};
    check(rd_kafka_produceva(producer.get(), fields.data(), fields.size()));
  }
  for (std::size_t confirmed = 0; confirmed < records.size();) {
    const auto event = producer.next_event(timeout_ms);
    if (!event) check(RD_KAFKA_RESP_ERR__TIMED_OUT);
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_DR) continue;
    for (; const auto* report = rd_kafka_event_message_next(event.get()); ++confirmed) {
      check(report->err);
    }
  }
}

RawRecord raw(const rd_kafka_message_t& message) {
  RawRecord record{.key = bytes_at(message.key, message.key_len),
                   .value = bytes_at(message.payload, message.len)};
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return record;
  for (std::size_t index = 0; index < rd_kafka_header_cnt(headers); ++index) {
    const char* name = nullptr;
    const void* value = nullptr;
    std::size_t size = 0;
    rd_kafka_header_get_all(headers, index, &name, &value, &size);
    record.headers.emplace_back(name, bytes_at(value, size));
  }
  return record;
}

}  // namespace

Cluster::Cluster() : admin_(client(RD_KAFKA_PRODUCER)) {}

Cluster::~Cluster() {
  try {
    // A new client, as the test may have cut the other's links.
    const auto admin = client(RD_KAFKA_PRODUCER);
    const rd_kafka_metadata_t* answer = nullptr;
    check(rd_kafka_metadata(admin.get(), 1, nullptr, &answer, timeout_ms));
    const Metadata metadata(answer);
    for (const auto& topic : std::span(answer->topics, answer->topic_cnt)) {
      const std::string_view name = topic.topic;
      const auto is_in_name = [&](const auto& part) { return name.find(part) != name.npos; };
      if (std::ranges::none_of(owned_, is_in_name)) continue;
      request_deletion(admin, topic.topic);
    }
  } catch (const std::exception& error) {
    ADD_FAILURE() << "cannot delete the test's topics: " << error.what();
  }
}

std::string Cluster::address() const {
  return parse_url(broker_.url()).brokers.at(0);
}

Client Cluster::client(rd_kafka_type_t type, Properties properties) const {
  properties.insert({{"bootstrap.servers", address()},
                     {"enable.idempotence", "true"},
                     {"message.max.bytes", "2000000"},
                     {"socket.nagle.disable", "true"}});
  return {type, properties, Logger(), now() + patience};
}

void Cluster::create_topic(const std::string& topic, int partitions, const Properties& settings) {
  const Handle<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> request(
      rd_kafka_NewTopic_new(topic.c_str(), partitions, 1, nullptr, 0));
  for (const auto& [name, value] : settings) {
    rd_kafka_NewTopic_set_config(request.get(), name.c_str(), value.c_str());
  }
  administer(admin_, rd_kafka_CreateTopics, request.get());
  await("the topic", [&] { return partition_count(admin_, topic, now() + patience).has_value(); });
}

void Cluster::delete_topic(const std::string& topic) {
  request_deletion(admin_, topic.c_str());
  await("the topic to go", [&] { return !partition_count(admin_, topic, now() + patience); });
}

void Cluster::delete_records_before(const std::string& topic, std::int64_t offset) {
  const auto list = new_partition_list();
  add_partition(list, topic, 0, offset);
  const Handle<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> request(
      rd_kafka_DeleteRecords_new(list.get()));
  const auto result = administer(admin_, rd_kafka_DeleteRecords, request.get());
  check(
      first_error(RD_KAFKA_RESP_ERR_NO_ERROR, rd_kafka_DeleteRecords_result_offsets(result.get())));
}

void Cluster::configure(const std::string& topic, const std::string& name, int value) {
  // The broker shows a change before it applies it, but applies it before it shows the next.
  for (const auto& text : {std::to_string(value + 1), std::to_string(value)}) {
    const Resource resource(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
    rd_kafka_ConfigResource_set_config(resource.get(), name.c_str(), text.c_str());
    administer(admin_, rd_kafka_AlterConfigs, resource.get());
    await("the topic's new setting", [&] { return setting(topic, name) == text; });
  }
}

std::string Cluster::setting(const std::string& topic, const std::string& name) const {
  const Resource resource(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  const auto result = administer(admin_, rd_kafka_DescribeConfigs, resource.get());
  std::size_t count = 0;
  const auto** described = rd_kafka_DescribeConfigs_result_resources(result.get(), &count);
  const auto** settings = rd_kafka_ConfigResource_configs(described[0], &count);
  for (const auto* entry : std::span(settings, count)) {
    if (rd_kafka_ConfigEntry_name(entry) == name) return rd_kafka_ConfigEntry_value(entry);
  }
  throw std::runtime_error(topic + " has no " + name);
}

void Cluster::write(const std::string& topic, const std::vector<RawRecord>& records) const {
  send(admin_, topic, records);
}

void Cluster::transact(const std::string& topic, const std::vector<RawRecord>& records,
                       Ending ending) const {
  const auto producer = client(RD_KAFKA_PRODUCER, {{"transactional.id", topic}});
  check(rd_kafka_init_transactions(producer.get(), timeout_ms));
  check(rd_kafka_begin_transaction(producer.get()));
  send(producer, topic, records);
  check(ending == Ending::commit ? rd_kafka_commit_transaction(producer.get(), timeout_ms)
                                 : rd_kafka_abort_transaction(producer.get(), timeout_ms));
}

std::vector<RawRecord> Cluster::read(const std::string& topic) const {
  const auto consumer = client(RD_KAFKA_CONSUMER, {{"group.id", "reader"},
                                                   {"enable.auto.commit", "false"},
                                                   {"enable.partition.eof", "true"},
                                                   {"fetch.wait.max.ms", "10"}});
  const auto list = new_partition_list();
  add_partition(list, topic, 0, RD_KAFKA_OFFSET_BEGINNING);
  check(rd_kafka_assign(consumer.get(), list.get()));
  std::vector<RawRecord> records;
  while (const Record message{rd_kafka_consumer_poll(consumer.get(), timeout_ms)}) {
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return records;
    check(message->err);
    records.push_back(raw(*message));
  }
  throw std::runtime_error("cannot read " + topic);
}

Commit Cluster::committed(const std::string& topic, std::int32_t partition) const {
  const auto consumer = client(RD_KAFKA_CONSUMER, {{"group.id", "ferry." + topic}});
  const auto list = new_partition_list();
  const auto& entry = add_partition(list, topic, partition, RD_KAFKA_OFFSET_INVALID);
  check(rd_kafka_committed(consumer.get(), list.get(), timeout_ms));
  return commit_of(entry).value_or(Commit{.offset = -1});
}

void Cluster::commit(const std::string& topic, std::int64_t offset) const {
  const auto consumer = client(RD_KAFKA_CONSUMER, {{"group.id", "ferry." + topic}});
  const auto list = new_partition_list();
  add_partition(list, topic, 0, offset);
  check(persist(now() + patience, [&] { return rd_kafka_commit(consumer.get(), list.get(), 0); }));
}

void Cluster::cut_links() const {
  const int port = std::stoi(address().substr(address().rfind(':') + 1));
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int descriptor = std::stoi(entry.path().filename());
    sockaddr_in peer{};
    socklen_t size = sizeof peer;
    if (::getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &size) == 0 &&
        peer.sin_family == AF_INET && ntohs(peer.sin_port) == port) {
      ::shutdown(descriptor, SHUT_RDWR);
    }
  }
}

conformance::Target::MakeDriver drivers_for(const std::string& url, const std::string& parameters) {
  auto options = parse_url(parameters.empty() ? url : url + '?' + parameters);
  options.partitions = options.partitions.value_or(2);
  // Members hear of a rebalance at their next heartbeat.
  if (!options.properties.contains("group.protocol")) {
    options.properties.emplace("heartbeat.interval.ms", "100");
  }
  return [options] { return driver(options); };
}

conformance::Target target_on(const std::shared_ptr<Cluster>& cluster) {
  const auto limit_to = [cluster](int bytes) {
    return [=](const std::string& topic) { cluster->configure(topic, "max.message.bytes", bytes); };
  };
  return {.driver = drivers_for(cluster->broker().url()),
          .queue_name = [cluster](const std::string& unique) { return cluster->own(unique); },
          .largest_body = 1'048'000,
          .oversized_body = 1'100'000,
          .break_queue = limit_to(1),
          .mend_queue = limit_to(1'000'000),
          .cut_links = [cluster] { cluster->cut_links(); },
          .publish_foreign =
              [cluster](const std::string& topic, const std::string& body) {
                cluster->write(topic, {{.value = body}});
              }};
}

void KafkaTest::await_commit(std::int64_t offset) const {
  await("a commit of offset " + std::to_string(offset),
        [&] { return cluster->committed(trial.queue).offset == offset; });
}

}  // namespace ferry::kafka
