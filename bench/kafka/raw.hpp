#pragma once

#include <cstddef>
#include <string>

#include <ferry/drivers/kafka.hpp>

#include "harness/run.hpp"

// The baselines: loops written straight on librdkafka.

namespace ferry::bench {

inline constexpr std::size_t key_count = 1000;

inline std::string key_of(std::size_t sequence) {
  return "customer-" + std::to_string(sequence % key_count);
}

kafka::Options broker_options();

/// Encodes and sends orders, as the records that Ferry would write. Returns how many are confirmed.
std::size_t raw_publish(const std::string& topic, std::size_t count);
/// Decodes the run's orders, and commits each only afterwards. Timing starts at the first.
void raw_consume(const std::string& topic, Run& run);
void delete_topic(const std::string& topic);

}  // namespace ferry::bench
