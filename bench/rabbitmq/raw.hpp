#pragma once

#include <memory>
#include <string>

#include "pairs/pairs.hpp"

// The baselines: loops written straight on rabbitmq-c.

namespace ferry::bench {

inline std::string broker_url() {
  return require_env("FERRY_TEST_RABBITMQ_URL");
}

/// Acks a quarter of the prefetch at a time.
void raw_consume(const Work& work, Run& run);
std::unique_ptr<RawPublisher> raw_publisher(const Work& work, const Run& run, Pace pace);
/// With its dead-letter queue.
void delete_queue(const std::string& queue);

}  // namespace ferry::bench
