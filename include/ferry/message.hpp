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

namespace detail {
class Scope;
}

struct ConsumerOptions;

/// One attempt at one message, as handlers and hooks see it. It is valid until the attempt ends;
/// copy `envelope()` to keep the message for longer. Any thread may read it.
class Message {
 public:
  explicit Message(engine::Job& job) noexcept : job_(job) {}
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  /// The delivery that this thread works on, for code below a handler. Null if there is none.
  [[nodiscard]] static const Message* current() noexcept;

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

  /// Of the payload. Zero if the message has none.
  [[nodiscard]] int version() const;
  /// False if the message came with no id and its broker has none that lasts, so that Ferry made
  /// one up, and would make another if the message came again.
  [[nodiscard]] bool has_stable_id() const;
  /// New for each attempt.
  [[nodiscard]] std::string delivery_id() const;
  /// That of a W3C `traceparent` header, else the id that the message came with, else its
  /// correlation id, else the delivery's id.
  [[nodiscard]] std::string trace_id() const;

  [[nodiscard]] const std::string& queue() const noexcept;
  /// The consumer's group, even if its driver chose the name. Empty if there is none.
  [[nodiscard]] const std::string& group() const noexcept;
  /// The consumer's, after its binding, with `name` filled in.
  [[nodiscard]] const ConsumerOptions& options() const noexcept;
  /// The handler's first type or pattern, or "(default)". Empty if no handler takes the message.
  [[nodiscard]] std::string_view handler() const noexcept;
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
  friend class detail::Scope;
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
