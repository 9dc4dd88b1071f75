#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "drivers/sqs/service.hpp"

namespace ferry::sqs {

/// The messages that a pass has received and not removed. A thread keeps them hidden, by leases
/// that are short, so that they come back soon if the process dies.
class Holdings {
 public:
  /// `timeout` bounds each wait for SQS.
  Holdings(Service& service, std::string queue, Duration timeout);

  [[nodiscard]] std::size_t size() const;
  /// How long to hide a message for. It grows with what is held, as renewing all takes longer.
  [[nodiscard]] std::chrono::seconds lease() const;

  /// Takes a message that was received with `lease`. Returns false if it is held already.
  bool add(const Arrival& arrival, std::chrono::seconds lease);
  /// Deletes the messages with these ids of SQS's. Throws `BrokerError` if any stays.
  void remove(std::span<const std::string> ids);
  /// Makes all that is held visible. Nothing is added afterwards.
  void give_back();

 private:
  using BatcherFor = Batcher& (Batchers::*)(const std::string&);

  void keep_hidden(const std::stop_token& stop);
  [[nodiscard]] std::chrono::seconds lease_while_locked() const;
  /// Waits for all of them, and returns an error for each, which is empty if it succeeded.
  std::vector<std::string> send(BatcherFor batcher, std::vector<Fields> entries);

  Service& service_;
  const std::string queue_;
  const Duration timeout_;

  mutable std::mutex mutex_;
  std::condition_variable_any added_;
  std::unordered_map<std::string, std::string> receipts_;  ///< The latest, by message id.
  std::multimap<Deadline, std::string> renewals_;          ///< May name some that have gone.
  std::chrono::seconds least_lease_;
  Deadline lengthened_until_{};
  std::jthread keeper_;
};

}  // namespace ferry::sqs
