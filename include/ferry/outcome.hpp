#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <ferry/envelope.hpp>

namespace ferry {

/// What a handler wants done with its message. Returning nothing is the same as `ack()`.
class [[nodiscard]] Outcome {
 public:
  enum class Kind { ack, retry, release, reject };

  static Outcome ack() { return Outcome(Kind::ack); }
  /// Acks, and sends `answer` to the message's `reply_to`, if it has one. A reply that cannot be
  /// sent is logged, and the handler does not run again.
  static Outcome reply(Envelope answer) {
    Outcome outcome(Kind::ack);
    outcome.answer_ = std::make_shared<const Envelope>(std::move(answer));
    return outcome;
  }
  /// Fails this attempt. The next comes after `delay`, or else the policy's. If this was the last,
  /// the message is dead-lettered with `why` as its error.
  static Outcome retry(std::optional<Duration> delay = {}, std::string why = {}) {
    return Outcome(Kind::retry, delay, std::move(why));
  }
  /// Gives the message back, for this or another consumer, at no cost in attempts.
  static Outcome release() { return Outcome(Kind::release); }
  /// Dead-letters the message as `non-retryable`.
  static Outcome reject(std::string why = {}) { return Outcome(Kind::reject, {}, std::move(why)); }

  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  [[nodiscard]] std::optional<Duration> delay() const noexcept { return delay_; }
  [[nodiscard]] const std::string& why() const noexcept { return why_; }
  [[nodiscard]] const std::shared_ptr<const Envelope>& answer() const noexcept { return answer_; }

 private:
  explicit Outcome(Kind kind, std::optional<Duration> delay = {}, std::string why = {})
      : kind_(kind), delay_(delay), why_(std::move(why)) {}

  Kind kind_;
  std::optional<Duration> delay_;
  std::string why_;
  std::shared_ptr<const Envelope> answer_;
};

}  // namespace ferry
