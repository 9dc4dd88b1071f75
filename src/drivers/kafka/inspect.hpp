#pragma once

#include <memory>
#include <string>

#include "drivers/kafka/producer.hpp"
#include "drivers/kafka/settings.hpp"

// What tools ask about a topic. Each client is a consumer that has not joined its group. These
// throw `ConfigError` or `BrokerError`.

namespace ferry::kafka {

/// How many offsets of `topic` the client's group has not finished, and no pass has removed.
std::uint64_t count_waiting(const Client& client, const std::string& topic, Deadline deadline);

/// Adds the unfinished records of a retry topic to `counts`. It reads no more than `lookahead` to
/// tell which are due, and takes the rest to be delayed.
void count_retries(const Client& client, const std::string& topic, const core::WireNames& names,
                   std::size_t lookahead, Deadline deadline, QueueCounts& counts);

struct PassParts {
  Options options;
  core::WireNames names;
  std::shared_ptr<Producer> producer;
  std::unique_ptr<Client> client;
  std::string topic;
  Duration timeout;
};

/// As `Driver::scan`, of the records that `count_waiting` counts, one partition after another.
std::unique_ptr<Cursor> begin_pass(PassParts parts);

}  // namespace ferry::kafka
