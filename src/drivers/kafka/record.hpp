#pragma once

#include <string>

#include "core/wire.hpp"
#include "drivers/kafka/client.hpp"

// Kafka's records as envelopes, and back.

namespace ferry::kafka {

/// The headers that say where a retry or a dead letter began. Stored records depend on them.
struct OriginNames {
  explicit OriginNames(const std::string& prefix)
      : retry_topic(prefix + "retry-topic"),
        partition(prefix + "original-partition"),
        offset(prefix + "original-offset") {}

  std::string retry_topic;
  std::string partition;
  std::string offset;
};

/// What `Envelope::native` holds in a dead letter that a pass has shown. A tool's driver cannot
/// work out the retry topic of a consumer that has another `group_prefix`, or its own
/// `retry_topic`.
struct WayBack {
  std::string topic{};
  std::string group{};        ///< As the user gave it.
  std::string retry_topic{};  ///< Empty if the consumer read none.
};

/// Gives a dead letter its `WayBack`, if its headers have one.
void note_way_back(Envelope& letter, const core::WireNames& names, const OriginNames& origin);

/// Fills an empty envelope. A record with no id is given "topic-partition-offset".
void read_record(const rd_kafka_message_t& record, const core::WireNames& names, Envelope& message);

/// Queues a copy of `message`, whose delivery report will carry `tag`. Returns why not, if not.
ErrorHandle write_record(const Client& producer, rd_kafka_topic_t* topic, const Envelope& message,
                         const core::WireNames& names, void* tag);

}  // namespace ferry::kafka
