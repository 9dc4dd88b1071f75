#pragma once

#include <cstddef>
#include <memory>

#include <ferry/driver.hpp>

namespace ferry::memory {

class Queues;

struct Options {
  Duration in_process_delay = std::chrono::seconds(1);  ///< See `Capabilities`.
  /// A queue that holds this many refuses more.
  std::size_t max_queue_length = 10'000'000;
  std::shared_ptr<Clock> clock{};  ///< Real time by default.
};

/// A broker inside the process, whose messages end with it. Copies share their queues, so several
/// apps can meet on one. The URL `memory:` names one that the whole process shares.
class Broker {
 public:
  explicit Broker(Options options = {});

  /// A new driver on these queues.
  [[nodiscard]] std::shared_ptr<Driver> driver() const;

 private:
  std::shared_ptr<Queues> queues_;
};

}  // namespace ferry::memory
