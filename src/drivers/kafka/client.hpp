#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <librdkafka/rdkafka.h>

#include <ferry/drivers/kafka.hpp>

#include "drivers/kafka/offsets.hpp"

// librdkafka's handles, with owners.

namespace ferry::kafka {

template <auto Destroy>
struct Destroyer {
  template <class Object>
  void operator()(Object* object) const {
    Destroy(object);
  }
};

template <class Object, auto Destroy>
using Handle = std::unique_ptr<Object, Destroyer<Destroy>>;

using ErrorHandle = Handle<rd_kafka_error_t, rd_kafka_error_destroy>;
using Event = Handle<rd_kafka_event_t, rd_kafka_event_destroy>;
using Metadata = Handle<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;
using PartitionList =
    Handle<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using Record = Handle<rd_kafka_message_t, rd_kafka_message_destroy>;
using Topic = Handle<rd_kafka_topic_t, rd_kafka_topic_destroy>;

/// Also ends the queue's callback, since the queue itself may outlive its handle.
void destroy_queue(rd_kafka_queue_t* queue);
using Queue = Handle<rd_kafka_queue_t, destroy_queue>;

inline Deadline now() {
  return Deadline::clock::now();
}

/// As a librdkafka timeout: rounded up, and never negative, which would mean no limit.
int milliseconds_until(Deadline deadline);

PartitionList new_partition_list();
rd_kafka_topic_partition_t& add_partition(const PartitionList& list, const std::string& topic,
                                          std::int32_t partition, std::int64_t offset);
inline std::span<rd_kafka_topic_partition_t> entries(const rd_kafka_topic_partition_list_t* list) {
  if (list == nullptr) return {};
  return {list->elems, static_cast<std::size_t>(list->cnt)};
}

/// The error of a request, or else of the first partition that has one.
rd_kafka_resp_err_t first_error(rd_kafka_resp_err_t request,
                                const rd_kafka_topic_partition_list_t* list);
/// What `rd_kafka_committed` found for a partition.
std::optional<Commit> commit_of(const rd_kafka_topic_partition_t& entry);

/// Throws `ConfigError` if librdkafka does not take one of these.
void check_properties(const Properties& properties);

/// Whether an error comes from wrong credentials, certificates or rights, and so will last.
bool is_configuration_error(rd_kafka_resp_err_t error, std::string_view text = {});

/// Whether an error says that there is no such topic or partition, which may pass.
bool says_missing(rd_kafka_resp_err_t error);

/// Throws `ConfigError` or `BrokerError`, saying that `action` failed and why.
[[noreturn]] void fail(const std::string& action, rd_kafka_resp_err_t error,
                       std::string_view text = {});

/// Repeats `attempt` until it succeeds, meets a configuration error or runs out of time.
rd_kafka_resp_err_t persist(Deadline deadline, const std::function<rd_kafka_resp_err_t()>& attempt);

/// A producer or a consumer. Destroy the handles that came from it first.
class Client {
 public:
  /// `deadline` bounds the destructor, unless `destroy_by` moves it. Throws `ConfigError`.
  Client(rd_kafka_type_t type, const Properties& properties, const Logger& logger,
         Deadline deadline);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  /// librdkafka's own may wait for a dead broker, so at the deadline it is left to finish alone.
  ~Client();

  void destroy_by(Deadline deadline) { deadline_ = deadline; }

  [[nodiscard]] rd_kafka_t* get() const;
  /// Errors, and a producer's delivery reports or a consumer's rebalances.
  [[nodiscard]] rd_kafka_queue_t* events() const { return events_.get(); }
  [[nodiscard]] Event next_event(int timeout_ms = 0) const {
    return Event(rd_kafka_queue_poll(events(), timeout_ms));
  }
  /// Throws `ConfigError`.
  [[nodiscard]] Topic topic(const std::string& name) const;
  /// Gives a partition's records a queue apart from the events. Call it before assigning.
  [[nodiscard]] Queue records_of(const std::string& topic, std::int32_t partition) const;
  /// Whether a read from such a queue, since the last call, was told that its partition is missing.
  [[nodiscard]] bool take_news_of_missing() const;
  /// Drops what was fetched of an assigned partition, and fetches from `offset`. It does not block.
  void seek(const std::string& topic, std::int32_t partition, std::int64_t offset) const;
  /// Makes a blocking request on a thread of its own. The request must own all that it uses.
  [[nodiscard]] std::future<rd_kafka_resp_err_t> in_background(
      std::function<rd_kafka_resp_err_t(rd_kafka_t*)> request) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
  Queue events_;
  Deadline deadline_;
};

}  // namespace ferry::kafka
