#pragma once

#include <atomic>
#include <condition_variable>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <ferry/drivers/sqlite.hpp>

#include "rig/eventually.hpp"

struct sqlite3;

namespace ferry::sqlite::test {

Deadline after(Duration wait = rig::patience);

/// A connected driver. Each has its own connection, and contends for locks as a process would.
class Client {
 public:
  explicit Client(Options options);

  Driver* operator->() const { return driver_.get(); }

  /// Publishes to the queue "q". The result is that of the first message.
  std::future<PublishResult> send(const std::vector<std::string>& bodies,
                                  Deadline deadline = after()) const;
  /// Fails the test unless it is confirmed.
  void publish(const std::vector<std::string>& bodies) const;
  [[nodiscard]] std::vector<std::string> waiting() const;

 private:
  std::shared_ptr<Driver> driver_;
};

/// A subscription to "q", or to what `spec` names, driven by hand.
class Inbox final : public Receiver {
 public:
  explicit Inbox(const Client& client, std::size_t prefetch = 16)
      : Inbox(client, {.queue = "q", .prefetch = prefetch}) {}
  Inbox(const Client& client, const QueueSpec& spec);

  Subscription* operator->() const { return subscription_.get(); }

  /// Waits for the next delivery. Throws if none comes.
  Delivery next();
  std::future<StepResult> start(Step step);
  StepStatus ack(const Delivery& delivery) { return start({.token = delivery.token}).get().status; }
  /// Waits for the link to be in this state, and returns the cause.
  std::string wait_for(Link link);
  [[nodiscard]] bool recalled(Token token);
  [[nodiscard]] int outages() const { return outages_; }

 private:
  void deliver(std::span<Delivery> deliveries) override;
  void settled(std::span<const StepResult> results) override;
  void recall(const std::function<bool(Token)>& wanted) override;
  void link_changed(Link link, std::string_view cause) override;
  void wait(std::unique_lock<std::mutex>& lock, const std::function<bool()>& condition);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Delivery> deliveries_;
  std::size_t taken_ = 0;
  std::vector<std::promise<StepResult>> results_;
  std::vector<Token> recalled_;
  std::optional<Link> link_;
  std::string cause_;
  std::atomic<int> outages_ = 0;
  std::unique_ptr<Subscription> subscription_;
};

/// Another program with the file open.
class Stranger {
 public:
  explicit Stranger(const std::string& path);

  /// Returns the last value that the statements gave. Throws if they fail.
  std::string run(const std::string& sql);

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

/// The text of the `Kind` that `action` throws; empty if it throws nothing.
template <class Kind>
std::string error_from(const std::function<void()>& action) {
  try {
    action();
  } catch (const Kind& error) {
    return error.what();
  }
  return {};
}

inline bool says(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace ferry::sqlite::test
