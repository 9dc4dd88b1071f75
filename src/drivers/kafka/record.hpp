#pragma once

#include <string>

#include "core/wire.hpp"
#include "drivers/kafka/client.hpp"

// Kafka's records as envelopes, and back.

namespace ferry::kafka {

/// The headers that say where a retry or a dead letter began. Stored records depend on them.
struct OriginNames {
  explicit OriginNames(const std::string& prefix)
      : group(prefix + "consumer-group"),
        partition(prefix + "original-partition"),
        offset(prefix + "original-offset") {}

  std::string group;
  std::string partition;
  std::string offset;
};

/// Fills an empty envelope. A record with no id is given "topic-partition-offset".
void read_record(const rd_kafka_message_t& record, const core::WireNames& names, Envelope& message);

/// Queues a copy of `message`, whose delivery report will carry `tag`. Returns why not, if not.
ErrorHandle write_record(const Client& producer, rd_kafka_topic_t* topic, const Envelope& message,
                         const core::WireNames& names, void* tag);

}  // namespace ferry::kafka
