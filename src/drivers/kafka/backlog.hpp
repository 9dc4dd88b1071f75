#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "drivers/kafka/client.hpp"

// What a group has left to read. Each function takes a consumer that has not joined its group,
// bounds its waits, and throws `ConfigError` or `BrokerError`.

namespace ferry::kafka {

/// A partition's records, and how far the group has got with them.
struct Backlog {
  std::int32_t partition = 0;
  OffsetRange stored{};
  std::optional<Commit> commit{};

  /// A commit outside what is stored is void, and reading begins at the oldest record.
  [[nodiscard]] std::int64_t begin() const {
    return commit && commit->offset <= stored.end ? std::max(commit->offset, stored.begin)
                                                  : stored.begin;
  }
};

/// One for each partition, in order.
std::vector<Backlog> backlogs_of(const Client& client, const std::string& topic, Deadline deadline);

/// If the client's group has never read `topic`, commits its end. A start that each member worked
/// out for itself would skip what was published before the first commit.
void start_at_end(const Client& client, const std::string& topic, Deadline deadline);

}  // namespace ferry::kafka
