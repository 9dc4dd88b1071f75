#pragma once

#include <cstdint>
#include <string>

#include "core/wire.hpp"
#include "drivers/kafka/client.hpp"

// What a group has left to read. Each function takes a consumer that has not joined its group,
// bounds its waits, and throws `ConfigError` or `BrokerError`.

namespace ferry::kafka {

/// If the client's group has never read `topic`, commits its end. A start that each member worked
/// out for itself would skip what was published before the first commit.
void start_at_end(const Client& client, const std::string& topic, Deadline deadline);

/// How many offsets of `topic` the client's group has not finished.
std::uint64_t count_unfinished(const Client& client, const std::string& topic, Deadline deadline);

/// Shows `visit` those records, one partition after another, as far as they went at the start.
void browse_unfinished(const Client& client, const std::string& topic, const core::WireNames& names,
                       Duration timeout, const Driver::Visitor& visit);

}  // namespace ferry::kafka
