#pragma once

#include <algorithm>
#include <functional>
#include <mutex>

#include <gmock/gmock.h>

#include <ferry/drivers/memory.hpp>
#include <ferry/inbox.hpp>
#include <ferry/outbox.hpp>

#include "engine/forwarding_driver.hpp"
#include "outbox/databases.hpp"
#include "rig/eventually.hpp"
#include "rig/scratch.hpp"

namespace ferry::outbox {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

/// Each test program says where its databases are.
std::string new_database(const rig::ScratchDir& folder);

/// A broker that answers each publish as a test tells it to.
class ScriptedBroker : public ForwardingDriver {
 public:
  enum class Answer { confirm, refuse, lose, store_and_say_unknown, keep_silent };
  using Script = std::function<Answer(const Outgoing&)>;

  ScriptedBroker() : ForwardingDriver(memory::Broker().driver()) {}

  void follow(Script script) {
    const std::lock_guard lock(mutex_);
    script_ = std::move(script);
  }

  std::vector<Outgoing> stored() const {
    const std::lock_guard lock(mutex_);
    return stored_;
  }

  std::vector<std::string> ids() const {
    std::vector<std::string> ids;
    for (const auto& outgoing : stored()) ids.push_back(outgoing.message.id);
    return ids;
  }

  /// Answers the publishes that it kept silent about.
  void speak(PublishStatus status) {
    std::unique_lock lock(mutex_);
    const auto waiting = std::exchange(silent_, {});
    lock.unlock();
    for (const auto& done : waiting) done({{.status = status}});
  }

  void publish(std::vector<Outgoing> messages, Deadline /*deadline*/,
               PublishCallback done) override {
    std::unique_lock lock(mutex_);
    EXPECT_EQ(messages.size(), 1U);
    const Answer answer = script_ ? script_(messages[0]) : Answer::confirm;
    if (answer != Answer::refuse && answer != Answer::lose) stored_.push_back(messages[0]);
    if (answer == Answer::keep_silent) return silent_.push_back(std::move(done));
    lock.unlock();
    if (answer == Answer::confirm) return done({{.status = PublishStatus::confirmed}});
    if (answer == Answer::refuse) return done({{PublishStatus::refused, "it is too large"}});
    done({{PublishStatus::unknown, "the link was cut"}});
  }

  QueueCounts count(const QueueSpec& /*spec*/, Deadline /*deadline*/) override {
    if (!reachable) throw BrokerError("connection refused");
    return {};
  }

  void close(Deadline /*deadline*/) override { speak(PublishStatus::unknown); }

  std::atomic<bool> reachable = true;

 private:
  mutable std::mutex mutex_;
  Script script_;
  std::vector<Outgoing> stored_;
  std::vector<PublishCallback> silent_;
};

class Outbox : public ::testing::Test {
 protected:
  using Answer = ScriptedBroker::Answer;

  Outbox() {
    outbox::create_tables(db);
    inbox::create_tables(db);
  }

  sql::Database open() const { return open_database(place); }

  static Outgoing message(std::string id, std::optional<std::string> key = {}) {
    return {.queue = "orders", .message = {.id = std::move(id), .key = std::move(key)}};
  }

  void commit(const std::vector<Outgoing>& messages) const {
    sql::Transaction transaction(db);
    for (const auto& each : messages) outbox::publish(transaction, each);
    transaction.commit();
  }

  Relay start_relay() const {
    return {[this] { return open(); }, connection, options};
  }

  bool drains_to(std::int64_t rows) const {
    return rig::eventually([&] { return backlog(db).rows == rows; });
  }

  std::int64_t number(std::string_view query) const { return db.execute(query).at(0).integer(0); }

  rig::ScratchDir folder;
  std::string place = new_database(folder);
  sql::Database db = open();
  std::shared_ptr<ScriptedBroker> broker = std::make_shared<ScriptedBroker>();
  Connection connection =
      connect(broker, {.drain_timeout = 100ms, .log = {.level = LogLevel::off}});
  RelayOptions options{.poll_interval = 2ms,
                       .lease = 60s,
                       .attempts = 3,
                       .retry_delay = 2ms,
                       .max_retry_delay = 10ms,
                       .stop_timeout = 60s};
};

}  // namespace ferry::outbox
