#include "drivers/kafka/topics.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <thread>

#include "core/text.hpp"
#include "core/wire.hpp"

namespace ferry::kafka {
namespace {

constexpr int broker_default = -1;
const Properties kept_for_good{{"retention.ms", "-1"}, {"retention.bytes", "-1"}};

struct NewTopic {
  std::string name;
  int partitions = broker_default;
  Properties configuration{};
};

/// Makes an admin request and waits for its result.
template <class Request>
Event ask(const Client& client, Deadline deadline, Request request) {
  const Queue results(rd_kafka_queue_new(client.get()));
  request(results.get());
  return Event(rd_kafka_queue_poll(results.get(), milliseconds_until(deadline)));
}

/// The most that `topic` takes in a batch, unless the broker will not say.
std::optional<std::int64_t> max_message_bytes(const Client& client, const std::string& topic,
                                              Deadline deadline) {
  const Handle<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  const auto event = ask(client, deadline, [&](rd_kafka_queue_t* results) {
    auto* wanted = resource.get();
    rd_kafka_DescribeConfigs(client.get(), &wanted, 1, nullptr, results);
  });
  if (!event || rd_kafka_event_error(event.get()) != RD_KAFKA_RESP_ERR_NO_ERROR) return {};

  std::size_t count = 0;
  const auto** resources = rd_kafka_DescribeConfigs_result_resources(
      rd_kafka_event_DescribeConfigs_result(event.get()), &count);
  if (count == 0) return {};
  const auto** settings = rd_kafka_ConfigResource_configs(resources[0], &count);
  for (const auto* setting : std::span(settings, count)) {
    const char* value = rd_kafka_ConfigEntry_value(setting);
    if (rd_kafka_ConfigEntry_name(setting) == std::string_view("max.message.bytes") &&
        value != nullptr) {
      return core::parse_integer(value);
    }
  }
  return {};
}

/// For a topic that holds copies of `source`'s records.
Properties copy_configuration(const Client& client, const std::string& source, Deadline deadline) {
  constexpr std::int64_t room_for_headers = 64 << 10;
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  // Compaction would drop all but a key's last failure.
  Properties configuration{{"cleanup.policy", "delete"}};
  if (const auto limit = max_message_bytes(client, source, deadline)) {
    configuration["max.message.bytes"] = std::to_string(std::min(*limit + room_for_headers, most));
  }
  return configuration;
}

void request_creation(const Client& client, const NewTopic& topic, int replicas,
                      Deadline deadline) {
  const auto action = "create the topic " + core::quote(topic.name);
  std::array<char, 256> error{};
  const Handle<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> request(rd_kafka_NewTopic_new(
      topic.name.c_str(), topic.partitions, replicas, error.data(), error.size()));
  if (!request) fail(action, RD_KAFKA_RESP_ERR_INVALID_CONFIG, error.data());
  for (const auto& [name, value] : topic.configuration) {
    rd_kafka_NewTopic_set_config(request.get(), name.c_str(), value.c_str());
  }

  const auto event = ask(client, deadline, [&](rd_kafka_queue_t* results) {
    auto* wanted = request.get();
    rd_kafka_CreateTopics(client.get(), &wanted, 1, nullptr, results);
  });
  if (!event) fail(action, RD_KAFKA_RESP_ERR__TIMED_OUT);
  // After a passing fault of the request as a whole, the caller looks and asks again.
  if (rd_kafka_event_error(event.get()) == RD_KAFKA_RESP_ERR__TRANSPORT) return;
  if (const auto code = rd_kafka_event_error(event.get()); code != RD_KAFKA_RESP_ERR_NO_ERROR) {
    fail(action, code, rd_kafka_event_error_string(event.get()));
  }

  std::size_t count = 0;
  const auto** results =
      rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event.get()), &count);
  for (const auto* result : std::span(results, count)) {
    const auto code = rd_kafka_topic_result_error(result);
    const char* text = rd_kafka_topic_result_error_string(result);
    if (is_configuration_error(code)) fail(action, code, text == nullptr ? "" : text);
  }
}

/// Returns the topic's partition count. It does not matter who creates it, if several try at once.
int create(const Client& client, const NewTopic& topic, const Options& options, Deadline deadline) {
  for (Duration pause{10};; pause = std::min(pause * 2, Duration(500))) {
    request_creation(client, topic, options.replicas.value_or(broker_default), deadline);
    std::this_thread::sleep_until(std::min(deadline, now() + pause));
    if (const auto count = partition_count(client, topic.name, deadline)) return *count;
  }
}

}  // namespace

std::optional<int> partition_count(const Client& client, const std::string& topic,
                                   Deadline deadline) {
  const auto handle = client.topic(topic);
  int count = 0;
  const auto error = persist(deadline, [&] {
    const rd_kafka_metadata_t* answer = nullptr;
    const auto failure =
        rd_kafka_metadata(client.get(), 0, handle.get(), &answer, milliseconds_until(deadline));
    const Metadata metadata(answer);
    if (!metadata) return failure;
    if (metadata->topic_cnt != 1) return RD_KAFKA_RESP_ERR__BAD_MSG;
    count = metadata->topics->partition_cnt;
    const auto state = metadata->topics->err;
    return state == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? RD_KAFKA_RESP_ERR_NO_ERROR : state;
  });
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) fail("look up the topic " + core::quote(topic), error);
  return count > 0 ? std::optional(count) : std::nullopt;
}

bool prepare_topics(const Client& client, const Route& route, const Options& options,
                    IfMissing if_missing, Deadline deadline) {
  const auto require = [&](const std::string& name, const auto& describe) {
    if (const auto count = partition_count(client, name, deadline)) return *count;
    if (if_missing == IfMissing::refuse) {
      throw ConfigError("the Kafka topic " + core::quote(name) + " does not exist: declare " +
                        core::quote(route.main.topic) + ", or set create_topics=true");
    }
    return create(client, describe(), options, deadline);
  };

  const auto& source = route.main.topic;
  const int partitions = require(
      source, [&] { return NewTopic{source, options.partitions.value_or(broker_default)}; });
  if (!route.dead_letter_topic.empty()) {
    require(route.dead_letter_topic, [&] {
      NewTopic topic{route.dead_letter_topic, 1, copy_configuration(client, source, deadline)};
      topic.configuration.insert(kept_for_good.begin(), kept_for_good.end());
      return topic;
    });
  }
  const auto retry_topic = [&] {
    return NewTopic{route.retry.topic, partitions, copy_configuration(client, source, deadline)};
  };
  try {
    // A dead letter comes back by this topic, since no other group reads it.
    if (!route.needs_retry_topic && route.dead_letter_topic.empty()) {
      return partition_count(client, route.retry.topic, deadline).has_value();
    }
    require(route.retry.topic, retry_topic);
    return true;
  } catch (const ConfigError&) {
    if (route.needs_retry_topic) throw;
    return false;  // A consumer that never retries needs no rights to a retry topic.
  }
}

void prepare_removals(const Client& client, const std::string& topic, const Options& options,
                      IfMissing if_missing, Deadline deadline) {
  const auto name = removals_topic(topic);
  check_topic_name(name, "; give the dead-letter topic a shorter name");
  if (partition_count(client, name, deadline)) return;
  if (if_missing == IfMissing::refuse) {
    throw ConfigError("removals are noted in the Kafka topic " + core::quote(name) +
                      ", which does not exist: declare the queue, or set create_topics=true");
  }
  NewTopic notes{name, 1, kept_for_good};
  notes.configuration["cleanup.policy"] = "delete";
  create(client, notes, options, deadline);
}

}  // namespace ferry::kafka
