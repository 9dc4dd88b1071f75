#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include <ferry/clock.hpp>
#include <ferry/envelope.hpp>
#include <ferry/log.hpp>

namespace ferry::engine {
class PublishBatch;
}

namespace ferry::requests {

using Answer = std::variant<Envelope, std::exception_ptr>;
using Callback = std::function<void()>;

/// One request, from its sending to its answer. Thread-safe.
class Call {
 public:
  Call(std::string request_id, Duration patience);

  /// Returns the callbacks that are now due. Only `Calls` ends a call, and only once.
  std::vector<Callback> end(Answer answer);
  bool has_ended();
  /// Waits, and throws unless the answer is a reply.
  const Envelope& reply();
  void then(Callback callback);

  [[nodiscard]] std::exception_ptr timeout_error() const;

  const std::string id;
  const Duration timeout;
  const Deadline deadline;
  std::shared_ptr<engine::PublishBatch> sent;  ///< Set before the caller has this.

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  std::optional<Answer> answer_;
  std::vector<Callback> callbacks_;
};

/// The calls that await an answer, by their correlation ids. Each ends by its deadline.
/// Thread-safe.
class Calls : public std::enable_shared_from_this<Calls> {
 public:
  Calls(std::size_t capacity, Logger logger) : capacity_(capacity), logger_(std::move(logger)) {}

  /// Returns why the request must not be sent, if there is a reason.
  std::optional<std::string> add(const std::string& correlation_id, std::shared_ptr<Call> call);
  /// Returns false if the call has ended already, or is not one of these.
  bool end(const std::string& correlation_id, Answer answer);
  /// Ends every call, and takes no more.
  void close();
  /// Waits for the callbacks of the calls that have ended, unless this is one of them.
  void await_callbacks();

 private:
  struct Entry {
    std::shared_ptr<Call> call;
    Clock::Timer timer;
  };

  const std::size_t capacity_;
  const Logger logger_;
  /// Its thread runs the callbacks too, so that none can hold up the consumer of the replies.
  const std::shared_ptr<Clock> clock_ = real_clock();

  std::mutex mutex_;
  std::unordered_map<std::string, Entry> waiting_;
  bool closed_ = false;
};

}  // namespace ferry::requests
