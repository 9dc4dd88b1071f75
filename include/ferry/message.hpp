#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include <ferry/envelope.hpp>
#include <ferry/limits.hpp>
#include <ferry/log.hpp>

namespace ferry {

namespace engine {
struct Job;
}

/// One attempt at one message, as handlers and hooks see it. It is valid until the attempt ends;
/// copy `envelope()` to keep the message for longer. Any thread may read it.
class Message {
 public:
  explicit Message(engine::Job& job) noexcept : job_(job) {}
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  /// The whole message, with its rarer fields and what the broker added.
  [[nodiscard]] const Envelope& envelope() const noexcept;

  [[nodiscard]] const std::string& id() const noexcept { return envelope().id; }
  [[nodiscard]] const std::string& type() const noexcept { return envelope().type; }
  [[nodiscard]] const std::optional<std::string>& key() const noexcept { return envelope().key; }
  [[nodiscard]] const std::string& body() const noexcept { return envelope().body; }
  [[nodiscard]] const Headers& headers() const noexcept { return envelope().headers; }
  [[nodiscard]] const std::string& content_type() const noexcept { return envelope().content_type; }
  [[nodiscard]] const std::string& correlation_id() const noexcept {
    return envelope().correlation_id;
  }
  [[nodiscard]] std::optional<Timestamp> timestamp() const noexcept { return envelope().timestamp; }

  [[nodiscard]] const std::string& queue() const noexcept;
  [[nodiscard]] std::string_view driver() const noexcept;
  [[nodiscard]] std::optional<Position> position() const noexcept;
  [[nodiscard]] Timestamp received_at() const noexcept;
  [[nodiscard]] const Limits& limits() const noexcept;

  /// Counts from 1.
  [[nodiscard]] int attempt() const noexcept;
  [[nodiscard]] int max_attempts() const noexcept;
  /// Whether a handler may have seen this message before.
  [[nodiscard]] bool redelivered() const noexcept;

  /// Whether the consumer has begun to stop. The handler may still finish.
  [[nodiscard]] bool draining() const noexcept;
  /// Fires at the handler's timeout, or at the deadline of a drain. Its callbacks must not block.
  [[nodiscard]] std::stop_token stop_token() const;

  /// Writes a line to the app's log, with this delivery's queue, id, type and attempt.
  void log(LogLevel level, std::string_view text, Logger::Fields fields = {}) const;

 private:
  friend class InDelivery;
  engine::Job& job_;
};

/// While this lives, publishes begun on this thread belong to `message`: its ack waits for them,
/// and if one fails unnoticed, so does the attempt. A blocking handler has one already; code that
/// carries a delivery to another thread makes its own.
class InDelivery {
 public:
  explicit InDelivery(const Message& message) noexcept;
  ~InDelivery();
  InDelivery(const InDelivery&) = delete;
  InDelivery& operator=(const InDelivery&) = delete;

 private:
  engine::Job* outer_;
};

}  // namespace ferry
