#pragma once

#include <memory>
#include <string>

#include <ferry/drivers/kafka.hpp>

#include "pairs/pairs.hpp"

// The baselines: loops written straight on librdkafka.

namespace ferry::bench {

inline constexpr int partitions = 4;

kafka::Options broker_options();

/// Stores its offsets in batches, and commits them as often as Ferry does.
void raw_consume(const Work& work, Run& run);
std::unique_ptr<RawPublisher> raw_publisher(const Work& work, const Run& run, Pace pace);
void delete_topic(const std::string& topic);

}  // namespace ferry::bench
