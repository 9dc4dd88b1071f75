#pragma once

#include <functional>
#include <memory>

#include <ferry/connection.hpp>
#include <ferry/dead_letter.hpp>
#include <ferry/subscription.hpp>

namespace ferry {

/// The dead letters of one queue, or of one group of a topic. `Connection::dead_letters` makes one.
/// Its members throw `ConfigError` or `BrokerError`.
class DeadLetterQueue {
 public:
  DeadLetterQueue(std::shared_ptr<engine::Session> session, QueueSpec spec);

  /// Shows `visit` each letter, until it returns false, and leaves them where they are. Returns
  /// false if the broker could not show them all.
  bool browse(const std::function<bool(const DeadLetter&)>& visit) const;

 private:
  std::shared_ptr<engine::Session> session_;
  QueueSpec spec_;
};

}  // namespace ferry
