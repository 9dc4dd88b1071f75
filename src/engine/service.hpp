#pragma once

#include <condition_variable>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "engine/consumer.hpp"

namespace ferry::engine {

/// What is behind an `App`: starts its consumers together, and drains them together.
class Service {
 public:
  Service(Broker broker, Options options);
  ~Service();
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  std::shared_ptr<Consumer> add(ConsumerDefinition definition);
  void start();
  std::shared_future<DrainReport> drain(std::optional<Duration> timeout = {});
  /// Pauses or resumes every consumer, and those that are added later.
  void set_paused(bool paused);

  /// Returns once a drain has begun, a consumer has failed, or all are idle for `exit_when_idle`.
  void await_end();

  [[nodiscard]] const std::shared_ptr<Session>& session() const { return session_; }
  /// Throws `ConfigError` if the app has no such broker. The empty name is its own.
  [[nodiscard]] const std::shared_ptr<Session>& session(const std::string& broker) const;
  /// After the drain, waits for publish callbacks. Returns false if one outlasts `patience`.
  bool await_callbacks(Duration patience);
  [[nodiscard]] std::vector<ConsumerStatus> status() const;
  /// Nothing until a drain has begun.
  [[nodiscard]] std::optional<Deadline> drain_deadline() const;

 private:
  using Consumers = std::vector<std::shared_ptr<Consumer>>;

  [[nodiscard]] Consumers consumers() const;
  void launch(const Consumers& fresh);
  void forget_stopped();
  [[nodiscard]] bool is_idle(Clock::TimePoint since) const;

  const std::shared_ptr<Session> session_;
  std::map<std::string, std::shared_ptr<Session>> sessions_;  ///< With `session_`.
  Gates gates_{.trials = std::make_shared<Gate>(1)};

  std::mutex launching_;  ///< Held across I/O, which a drain must not wait for.
  bool started_ = false;
  std::set<std::string> names_;  ///< Of every consumer so far, even those that do not run.

  mutable std::mutex mutex_;
  std::condition_variable ending_;
  Consumers consumers_;
  bool paused_ = false;
  bool failed_ = false;
  std::optional<Deadline> drain_deadline_;
  std::shared_future<DrainReport> report_;
  std::thread drainer_;
};

/// `App::run`.
int run(Service& service);

}  // namespace ferry::engine
