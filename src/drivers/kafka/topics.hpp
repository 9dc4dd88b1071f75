#pragma once

#include <optional>
#include <string>

#include "drivers/kafka/client.hpp"
#include "drivers/kafka/settings.hpp"

// Finds and creates topics. Each function takes a consumer that has not joined its group,
// returns by its deadline, and throws `ConfigError` or `BrokerError`.

namespace ferry::kafka {

/// Nothing if there is no such topic.
std::optional<int> partition_count(const Client& client, const std::string& topic,
                                   Deadline deadline);

enum class IfMissing { create, refuse };

/// Sees to it that the route's topics exist. Returns whether it has a retry topic.
bool prepare_topics(const Client& client, const Route& route, const Options& options,
                    IfMissing if_missing, Deadline deadline);

/// Sees to it that removals from `topic` can be noted.
void prepare_removals(const Client& client, const std::string& topic, const Options& options,
                      IfMissing if_missing, Deadline deadline);

}  // namespace ferry::kafka
