#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <ferry/app.hpp>

#include "drivers/rabbitmq/sandbox.hpp"
#include "rig/eventually.hpp"
#include "rig/scratch.hpp"

namespace ferry::rabbitmq {

using namespace std::chrono_literals;
using rig::eventually;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;
using testing::UnorderedElementsAre;

class Undo;

inline Deadline patiently() {
  return Deadline::clock::now() + rig::patience;
}

/// A queue of its own on the broker that the parameter names. A test changes the settings before it
/// first connects.
class RabbitTest : public testing::TestWithParam<std::string> {
 protected:
  RabbitTest();

  /// The first call connects and declares the queue.
  const Connection& connection();
  /// A connection of its own, which declares nothing.
  [[nodiscard]] Connection connect_anew() const { return connect(driver(options), app_options); }
  [[nodiscard]] ferry::ConsumerOptions consumer_options() const;
  std::string new_queue() { return box.own(rig::unique_name("test")); }

  [[nodiscard]] Outgoing outgoing(const std::string& id, PublishOptions extras = {}) const;
  void publish(const std::string& id) { connection().publish(outgoing(id)); }
  /// Publishes the ids "0", "1" and so on.
  void publish_numbers(int count);
  std::vector<DeadLetter> await_dead_letters(std::size_t count);
  void await_ready(const std::string& name, std::uint32_t count) const;
  [[nodiscard]] std::string log() const;
  /// Runs a command of client.py, and returns what it printed.
  std::string pika(const std::string& command, const std::string& name) const;
  /// A connected driver, for what an app does not ask of one.
  [[nodiscard]] std::shared_ptr<Driver> bare_driver() const;
  /// Shortens the broker's `consumer_timeout` for as long as the result lives.
  [[nodiscard]] std::unique_ptr<Undo> time_out_consumers(Duration timeout) const;

  Sandbox box{GetParam()};
  const std::string queue = new_queue();
  Options options = box.options();
  ConsumerOptions rabbit_consumer;
  ferry::ConsumerOptions consumer;
  ferry::Options app_options;

 private:
  friend class Worker;
  std::optional<Connection> connection_;
};

/// A started app that consumes the test's queue, and keeps each message that its handler sees.
class Worker {
 public:
  using Handler = std::function<Outcome(const Message&)>;

  /// By default it acks.
  explicit Worker(const RabbitTest& test, Handler handler = {});

  [[nodiscard]] std::vector<Envelope> seen() const;
  [[nodiscard]] std::vector<std::string> ids() const;
  /// Throws if fewer come.
  std::vector<Envelope> await_seen(std::size_t count) const;
  void await_state(ConsumerState state) const;
  [[nodiscard]] ConsumerStatus status() const { return consumer_->status(); }
  [[nodiscard]] const Consumer& consumer() const { return *consumer_; }
  App& app() { return app_; }

 private:
  mutable std::mutex mutex_;
  std::vector<Envelope> seen_;
  App app_;
  std::optional<Consumer> consumer_;
};

/// Blocks a handler until `condition` holds or its consumer drains, so that no failing test hangs.
void hold(const Message& message, const std::function<bool()>& condition);

/// Undoes a change to the broker's settings when the test ends.
class Undo {
 public:
  Undo(const rig::Broker& broker, std::vector<std::string> command)
      : broker_(broker), command_(std::move(command)) {}
  Undo(const Undo&) = delete;
  Undo& operator=(const Undo&) = delete;
  ~Undo() { EXPECT_NO_THROW(broker_.ctl(command_)); }

 private:
  const rig::Broker& broker_;
  std::vector<std::string> command_;
};

inline auto both_versions() {
  return testing::Values("rabbitmq", "rabbitmq4");
}
inline std::string broker_name(const testing::TestParamInfo<std::string>& test) {
  return test.param;
}

}  // namespace ferry::rabbitmq
