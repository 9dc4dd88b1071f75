#pragma once

#include <chrono>
#include <optional>
#include <string>

#include <ferry/subscription.hpp>

#include "drivers/sqs/protocol.hpp"

// Inspecting, checking and creating queues. Whatever takes a client blocks, and throws
// `ConfigError` or `BrokerError`.

namespace ferry::sqs {

class Client;

struct RedrivePolicy {
  std::string target{};  ///< A queue's name.
  std::int64_t max_receives = 0;
};

struct QueueFacts {
  std::chrono::seconds visibility_timeout{};
  std::chrono::seconds retention{};
  std::optional<RedrivePolicy> redrive{};
  QueueCounts counts{};
  Timestamp time{};  ///< When they were told, by SQS's clock.
};

/// How one consumer uses its queue.
struct ConsumerPlan {
  std::string queue{};
  std::string dead_letter_queue{};
  bool fifo = false;
  std::size_t window = 0;
  std::size_t receive_batch = 0;
  std::chrono::seconds lease{};
  std::chrono::seconds retention{};
  bool extend_leases = true;
  bool release_by_copy = false;
  bool unwrap_sns = false;
  /// The receive from which a message is suspected of crashes, if a redrive policy cannot wait.
  std::optional<std::int64_t> suspect_from{};
};

QueueFacts inspect(Client& client, const std::string& queue, Deadline deadline);

/// Empty if dead letters are off.
std::string dead_letter_queue_for(Client& client, const QueueSpec& spec, const QueueFacts& facts);

/// Throws `ConfigError` for what the queue cannot honour. Leaves the dead-letter queue unnamed.
ConsumerPlan plan_consumer(const QueueSpec& spec, const QueueFacts& facts, const Options& options);

/// Checks the queue and its dead-letter queue.
ConsumerPlan prepare_consumer(Client& client, const QueueSpec& spec, Deadline deadline);

/// Creates whichever of the two is missing.
void declare_queues(Client& client, const QueueSpec& spec, Deadline deadline);

}  // namespace ferry::sqs
