#pragma once

#include <memory>
#include <thread>

#include <ferry/log.hpp>

#include "drivers/sqs/credential_sources.hpp"

namespace ferry::sqs {

/// Keeps credentials fresh, on a thread of its own, so that no request waits for their source.
/// If a refresh fails, the last credentials stay in use: SQS is the judge of whether they hold.
class CredentialCache {
 public:
  CredentialCache(CredentialSource source, Logger logger);
  ~CredentialCache();
  CredentialCache(const CredentialCache&) = delete;
  CredentialCache& operator=(const CredentialCache&) = delete;

  /// Waits for the first credentials. Throws `ConfigError` or `BrokerError`.
  void wait(Deadline deadline) const;
  [[nodiscard]] Credentials current() const;
  /// SQS refused them: fetch again soon, whatever their expiry.
  void distrust();
  /// A source that still blocks at the deadline is left to finish alone.
  void stop(Deadline deadline);

 private:
  struct State;
  std::shared_ptr<State> state_;
  std::jthread thread_;
};

/// How long to use credentials that have `remaining` to live before fetching new ones.
Duration refresh_after(Duration remaining);

}  // namespace ferry::sqs
