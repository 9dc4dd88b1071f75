#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "drivers/sqs/credential_cache.hpp"
#include "drivers/sqs/loop.hpp"
#include "drivers/sqs/protocol.hpp"
#include "net/backoff.hpp"

namespace ferry::sqs {

struct Call {
  std::string action{};
  std::string queue{};  ///< A name or a URL. The client adds the QueueUrl field.
  Fields fields{};
  Duration wait{};  ///< How long SQS is asked to hold the request.
};

enum class Trouble {
  none,
  throttled,
  transient,
  credentials,  ///< SQS does not know the caller.
  refused,
};

struct Reply {
  Trouble trouble = Trouble::none;
  std::string body{};
  std::string code{};  ///< SQS's name for the error.
  std::string error{};
  bool maybe_applied = false;       ///< It failed, and yet SQS may have acted on it.
  std::optional<Timestamp> date{};  ///< See `HttpResponse`.

  [[nodiscard]] bool ok() const { return trouble == Trouble::none; }
  [[nodiscard]] bool worth_repeating() const {
    return trouble == Trouble::throttled || trouble == Trouble::transient;
  }
  [[nodiscard]] bool no_such_queue() const;
  /// Throws `ConfigError` or `BrokerError` if it failed.
  void check() const;
};

/// What the failure of one entry of a batch amounts to.
Reply entry_reply(const Call& call, const ServiceError& error);

/// Makes signed calls to SQS, and finds the URLs of queues.
class Client {
 public:
  using Respond = std::function<void(Reply)>;

  /// `options` have been completed.
  Client(Loop& loop, Options options, CredentialSource source, Logger logger);

  [[nodiscard]] Loop& loop() const { return loop_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] CredentialCache& credentials() { return credentials_; }

  /// On the loop: tries once, and responds by the deadline or the request timeout.
  void call(Call call, Deadline deadline, Respond respond);
  /// On the loop: tries until there is an answer that is not worth repeating.
  void persist(const Call& call, Deadline deadline, const Respond& respond,
               net::Backoff backoff = {});
  /// The same on any other thread.
  Reply ask(const Call& call, Deadline deadline);

  /// On any other thread: whether the queue exists, with an error that names it.
  Reply look_up(const std::string& queue, Deadline deadline);
  /// Known once a call on the queue has been answered.
  [[nodiscard]] std::optional<std::string> url_of(const std::string& queue) const;

 private:
  void remember(const std::string& queue, const std::string& url);
  void send(Call call, const Fields& fields, Deadline deadline, Respond respond);

  Loop& loop_;
  Options options_;
  bool direct_;
  CredentialCache credentials_;
  mutable std::mutex mutex_;
  std::map<std::string, std::string> urls_;
};

}  // namespace ferry::sqs
