#pragma once

#include <chrono>
#include <cstddef>
#include <optional>

#include <ferry/time.hpp>

#include "net/backoff.hpp"

namespace ferry::sqs {

/// Decides when to receive, how many messages to ask for, and how long to wait. It does no I/O.
///
/// Receives multiply while they come back full, and fall to one when the queue is empty. A receive
/// cannot be called back, and one that is abandoned may still hide messages for a whole lease; so
/// closing waits for them, and they are short unless the queue has long been empty.
class ReceivePlanner {
 public:
  struct Receive {
    std::size_t count = 0;
    std::chrono::seconds wait{};
    Deadline started{};
  };
  struct Decision {
    std::optional<Receive> receive{};     ///< Start this, and ask again.
    std::optional<Deadline> ask_again{};  ///< Even if nothing has changed by then.
  };

  ReceivePlanner(std::size_t window, std::size_t batch, std::chrono::seconds longest_wait);

  /// `held` is how many messages have been received and are not finished.
  Decision next(std::size_t held, Deadline now);
  void answered(const Receive& receive, std::size_t messages, Deadline now);
  void failed(const Receive& receive, Deadline now, double jitter);

  [[nodiscard]] std::size_t open() const { return open_; }
  /// When SQS should have ended every open receive.
  [[nodiscard]] Deadline all_end_by() const { return all_end_by_; }

 private:
  void ended(const Receive& receive);

  std::size_t window_;
  std::size_t batch_;
  std::chrono::seconds longest_wait_;

  std::size_t open_ = 0;
  std::size_t asked_for_ = 0;
  std::size_t parallel_ = 1;
  Deadline all_end_by_{};
  std::optional<Deadline> quiet_since_;
  std::optional<Deadline> scant_since_;
  Deadline resume_at_{};
  net::Backoff backoff_;
};

}  // namespace ferry::sqs
