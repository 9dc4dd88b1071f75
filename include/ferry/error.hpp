#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace ferry {

enum class ErrorCode {
  configuration,    ///< An option, URL or definition is wrong. Trying again will not help.
  broker,           ///< The broker could not be reached, or failed an operation.
  database,         ///< The same of the database that holds an outbox or an inbox.
  refused,          ///< The message was not published.
  outcome_unknown,  ///< The message may or may not have been published.
  non_retryable,    ///< A handler gave up on its message.
  decode,           ///< A body is malformed or past a limit.
  validation,       ///< A body is well formed, but is not a valid payload.
  status,           ///< A handler failed with an HTTP-style status.
  version,          ///< The handler does not take this version of the event.
  unauthorized,     ///< The message has no session that the handler accepts.
  sealed,           ///< A sealed message cannot be opened, or a plain one is not accepted.
  skipped,          ///< There is nothing to do for this message.
  request_failed,   ///< The handler of a request failed for good.
  no_reply,         ///< No reply came in time. The request may still be handled.
};

/// The base of every exception that Ferry throws. Its text holds no payload and no password.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& what) : std::runtime_error(what), code_(code) {}
  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

class ConfigError : public Error {
 public:
  explicit ConfigError(const std::string& what) : Error(ErrorCode::configuration, what) {}
};

class BrokerError : public Error {
 public:
  explicit BrokerError(const std::string& what) : Error(ErrorCode::broker, what) {}
};

/// Throw this from a handler to dead-letter the message without another attempt.
class NonRetryable : public Error {
 public:
  explicit NonRetryable(const std::string& what) : Error(ErrorCode::non_retryable, what) {}

 protected:
  NonRetryable(ErrorCode code, const std::string& what) : Error(code, what) {}
};

class DecodeError : public NonRetryable {
 public:
  explicit DecodeError(const std::string& what) : NonRetryable(ErrorCode::decode, what) {}
};

/// Dead-letters the message as `unauthorized`.
class Unauthorized : public NonRetryable {
 public:
  explicit Unauthorized(const std::string& what) : NonRetryable(ErrorCode::unauthorized, what) {}
};

/// Acks the message as a success. A factory or a hook throws this to keep the handler from running.
class Skip : public Error {
 public:
  explicit Skip(const std::string& why) : Error(ErrorCode::skipped, why) {}
};

struct Issue {
  std::string path;  ///< Such as `items[2].quantity`; empty for the whole payload.
  std::string message;

  bool operator==(const Issue&) const = default;
};

class ValidationError : public NonRetryable {
 public:
  explicit ValidationError(std::vector<Issue> issues);
  [[nodiscard]] const std::vector<Issue>& issues() const noexcept { return issues_; }

 private:
  std::vector<Issue> issues_;
};

/// A failure with an HTTP-style status. 408, 429, 500 and 503 are retried, except that 503 during
/// a drain releases the message. Any other status dead-letters it.
class StatusError : public Error {
 public:
  StatusError(int status, const std::string& what)
      : Error(ErrorCode::status, what), status_(status) {}
  [[nodiscard]] int status() const noexcept { return status_; }

 private:
  int status_;
};

}  // namespace ferry
