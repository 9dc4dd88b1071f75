#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <ferry/broker.hpp>
#include <ferry/connection.hpp>
#include <ferry/driver.hpp>
#include <ferry/options.hpp>

#include "core/wire.hpp"
#include "engine/drain_schedule.hpp"

namespace ferry::engine {

class PublishBatch;
class PublishDesk;

/// Has a subscription that no `Service` closes, and so must be stopped before the driver is.
class Dependant {
 public:
  virtual void stop(const DrainSchedule& schedule) = 0;

 protected:
  ~Dependant() = default;
};

/// One driver, which is made and connected when first needed. Thread-safe.
class Session {
 public:
  Session(Broker broker, Options options);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  static const std::shared_ptr<Session>& of(const Connection& connection) {
    return connection.session_;
  }

  [[nodiscard]] const Options& options() const noexcept { return options_; }
  /// For a consumer of Ferry's own, which the user's hooks and defaults are not about.
  [[nodiscard]] const Options& plain_options() const noexcept { return plain_options_; }
  [[nodiscard]] const core::WireNames& names() const noexcept { return names_; }
  [[nodiscard]] Deadline operation_deadline() const;
  /// Even if the log's own settings are wrong, there is a logger to say so.
  const Logger& logger();

  // These check the options and the URL, and throw `ConfigError`.
  Driver& driver();
  std::shared_ptr<Clock> clock();
  /// What a consumer with these options would need of its queue.
  QueueSpec spec_for(const std::string& queue, const ConsumerOptions& options);
  /// Also throws `BrokerError`.
  Driver& connected();

  /// See `PublishBatch` for `awaited`.
  std::shared_ptr<PublishBatch> publish(std::vector<Outgoing> messages, bool awaited);
  /// Publishes to an address that a caller chose, which no binding renames.
  std::shared_ptr<PublishBatch> reply(Outgoing message);

  /// Throws `BrokerError` once the session has begun to close.
  void add_dependant(std::weak_ptr<Dependant> dependant);

  /// Waits for the publishes under way, and closes. Returns how many were not answered in time.
  std::size_t close(const DrainSchedule& schedule);
  /// After `close`, waits for publish callbacks. Returns false if one still runs after `patience`.
  bool await_callbacks(Duration patience);

 private:
  std::shared_ptr<PublishBatch> send(std::vector<Outgoing> messages, bool awaited);
  std::optional<std::string> seal(Outgoing& outgoing) const;
  void stop_dependants(const DrainSchedule& schedule);
  [[nodiscard]] std::optional<std::string> objection_to(const Outgoing& outgoing) const;

  const Broker broker_;
  const Options options_;
  const Options plain_options_;
  const core::WireNames names_;

  std::once_flag logger_made_;
  Logger logger_;
  std::exception_ptr log_mistake_;

  std::mutex opening_;
  std::atomic<bool> open_ = false;
  std::shared_ptr<Driver> driver_;
  std::shared_ptr<Clock> clock_;
  std::shared_ptr<PublishDesk> desk_;

  std::mutex turn_mutex_;
  std::condition_variable turn_ended_;
  bool connecting_ = false;  ///< One thread at a time tries; the others wait for their turn.
  std::atomic<bool> connected_ = false;
  std::atomic<bool> closed_ = false;

  std::mutex dependants_mutex_;
  std::vector<std::weak_ptr<Dependant>> dependants_;
  bool closing_ = false;
};

}  // namespace ferry::engine
