#include "drivers/kafka/client.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>
#include <mutex>

#include "core/text.hpp"
#include "drivers/kafka/errand.hpp"

namespace ferry::kafka {
namespace {

using Configuration = Handle<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using ErrorText = std::array<char, 512>;

Configuration configure(const Properties& properties) {
  Configuration configuration(rd_kafka_conf_new());
  for (const auto& [name, value] : properties) {
    ErrorText error{};
    if (rd_kafka_conf_set(configuration.get(), name.c_str(), value.c_str(), error.data(),
                          error.size()) != RD_KAFKA_CONF_OK) {
      throw ConfigError("librdkafka " + std::string(rd_kafka_version_str()) +
                        " refuses the property " + core::quote(name) + ": " +
                        printable(error.data()));
    }
  }
  return configuration;
}

/// Passes librdkafka's log on, until the client's owner has gone.
class LogRelay {
 public:
  explicit LogRelay(Logger logger) : logger_(std::move(logger)) {}

  static void write(const rd_kafka_t* client, int severity, const char* facility,
                    const char* text) {
    constexpr int warning = 4;
    // Broken links come as error events too, and each kind of client gets the other's properties.
    const std::string_view kind = facility;
    const bool routine = severity > warning || kind == "FAIL" || kind == "CONFWARN";
    auto& relay = *static_cast<LogRelay*>(rd_kafka_opaque(client));
    const std::scoped_lock lock(relay.mutex_);
    relay.logger_.write(routine ? LogLevel::debug : LogLevel::warn, "librdkafka",
                        std::array{LogField("facility", kind), LogField("detail", text)});
  }

  /// librdkafka gives some errors of a partition's queue to this, and not to the queue's reader.
  static void on_error(rd_kafka_t* client, int error, const char* text, void* self) {
    if (says_missing(static_cast<rd_kafka_resp_err_t>(error))) {
      static_cast<LogRelay*>(self)->told_missing = true;
    } else {
      write(client, 0, "ERROR", text);
    }
  }

  void silence() {
    const std::scoped_lock lock(mutex_);
    logger_ = Logger();
  }

  std::atomic<bool> told_missing = false;

 private:
  std::mutex mutex_;
  Logger logger_;
};

void destroy_client(rd_kafka_t* client) {
  // A member has left its group by now, or has run out of time to.
  rd_kafka_destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

}  // namespace

void destroy_queue(rd_kafka_queue_t* queue) {
  rd_kafka_queue_cb_event_enable(queue, nullptr, nullptr);
  rd_kafka_queue_destroy(queue);
}

int milliseconds_until(Deadline deadline) {
  const auto left = std::chrono::ceil<Duration>(std::max(deadline, now()) - now()).count();
  return static_cast<int>(
      std::clamp<Duration::rep>(left, 0, std::numeric_limits<int>::max() / 1000));
}

PartitionList new_partition_list() {
  return PartitionList(rd_kafka_topic_partition_list_new(0));
}

rd_kafka_topic_partition_t& add_partition(const PartitionList& list, const std::string& topic,
                                          std::int32_t partition, std::int64_t offset) {
  auto& entry = *rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition);
  entry.offset = offset;
  return entry;
}

rd_kafka_resp_err_t first_error(rd_kafka_resp_err_t request,
                                const rd_kafka_topic_partition_list_t* list) {
  if (request != RD_KAFKA_RESP_ERR_NO_ERROR) return request;
  for (const auto& entry : entries(list)) {
    if (entry.err != RD_KAFKA_RESP_ERR_NO_ERROR) return entry.err;
  }
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

std::optional<Commit> commit_of(const rd_kafka_topic_partition_t& entry) {
  if (entry.offset < 0) return std::nullopt;
  Commit commit{.offset = entry.offset};
  if (entry.metadata != nullptr) {
    commit.metadata.assign(static_cast<const char*>(entry.metadata), entry.metadata_size);
  }
  return commit;
}

void check_properties(const Properties& properties) {
  configure(properties);
}

bool is_configuration_error(rd_kafka_resp_err_t error, std::string_view text) {
  switch (error) {
    case RD_KAFKA_RESP_ERR__SSL:  // A handshake that was only cut short has this code too.
      return text.find("certificate") != std::string_view::npos;
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return true;
    default:
      return false;
  }
}

void fail(const std::string& action, rd_kafka_resp_err_t error, std::string_view text) {
  const auto what =
      "cannot " + action + ": " + printable(text.empty() ? rd_kafka_err2str(error) : text);
  if (is_configuration_error(error, text)) throw ConfigError(what);
  throw BrokerError(what);
}

rd_kafka_resp_err_t persist(Deadline deadline,
                            const std::function<rd_kafka_resp_err_t()>& attempt) {
  while (true) {
    const auto error = attempt();
    const auto again = now() + Duration(50);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR || is_configuration_error(error) || again >= deadline) {
      return error;
    }
    std::this_thread::sleep_until(again);
  }
}

bool says_missing(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
         error == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION ||
         error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

struct Client::State {
  explicit State(const Logger& logger) : log(logger) {}

  LogRelay log;
  std::mutex in_use;  ///< Held by a request in the background.
  Handle<rd_kafka_t, destroy_client> handle;
};

Client::Client(rd_kafka_type_t type, const Properties& properties, const Logger& logger,
               Deadline deadline)
    : state_(std::make_shared<State>(logger)), deadline_(deadline) {
  const bool consumer = type == RD_KAFKA_CONSUMER;
  auto configuration = configure(properties);
  rd_kafka_conf_set_opaque(configuration.get(), &state_->log);
  rd_kafka_conf_set_log_cb(configuration.get(), LogRelay::write);
  rd_kafka_conf_set_error_cb(configuration.get(), LogRelay::on_error);
  rd_kafka_conf_set_events(
      configuration.get(),
      RD_KAFKA_EVENT_ERROR | (consumer ? RD_KAFKA_EVENT_REBALANCE : RD_KAFKA_EVENT_DR));

  ErrorText error{};
  auto* given = configuration.release();
  state_->handle.reset(rd_kafka_new(type, given, error.data(), error.size()));
  if (!state_->handle) {
    configuration.reset(given);  // Only success takes it over.
    throw ConfigError("cannot make a Kafka client: " + printable(error.data()));
  }
  if (consumer) rd_kafka_poll_set_consumer(get());
  events_.reset(consumer ? rd_kafka_queue_get_consumer(get()) : rd_kafka_queue_get_main(get()));
}

Client::~Client() {
  events_.reset();
  const auto destroy = [state = state_] {
    const std::scoped_lock lock(state->in_use);
    state->handle.reset();
  };
  try {
    Errand{destroy}.wait_until(deadline_);
  } catch (const std::exception&) {
    destroy();  // There is no thread to be had.
  }
  state_->log.silence();
}

bool Client::take_news_of_missing() const {
  auto& told = state_->log.told_missing;
  return told.load() && told.exchange(false);
}

rd_kafka_t* Client::get() const {
  return state_->handle.get();
}

Topic Client::topic(const std::string& name) const {
  Topic topic(rd_kafka_topic_new(get(), name.c_str(), nullptr));
  if (!topic) {
    throw ConfigError("cannot use the topic " + core::quote(name) + ": " +
                      rd_kafka_err2str(rd_kafka_last_error()));
  }
  return topic;
}

Queue Client::records_of(const std::string& topic, std::int32_t partition) const {
  Queue queue(rd_kafka_queue_get_partition(get(), topic.c_str(), partition));
  if (!queue) throw BrokerError("cannot read a partition of " + core::quote(topic));
  rd_kafka_queue_forward(queue.get(), nullptr);
  return queue;
}

void Client::seek(const std::string& topic, std::int32_t partition, std::int64_t offset) const {
  const auto list = new_partition_list();
  add_partition(list, topic, partition, offset);
  const ErrorHandle ignored(rd_kafka_seek_partitions(get(), list.get(), 0));
}

std::future<rd_kafka_resp_err_t> Client::in_background(
    std::function<rd_kafka_resp_err_t(rd_kafka_t*)> request) const {
  std::promise<rd_kafka_resp_err_t> answer;
  auto future = answer.get_future();
  const Errand errand(
      [state = state_, request = std::move(request), answer = std::move(answer)]() mutable {
        const std::scoped_lock lock(state->in_use);
        answer.set_value(state->handle ? request(state->handle.get()) : RD_KAFKA_RESP_ERR__DESTROY);
        request = nullptr;  // What it owns may refer to the client.
      });
  return future;
}

}  // namespace ferry::kafka
