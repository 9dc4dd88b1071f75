#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <ferry/drivers/memory.hpp>

#include "drivers/memory/queue.hpp"

namespace ferry::memory {

/// Lets the test harness watch the broker and make it fail. It is called with the broker's lock.
class Tap {
 public:
  virtual ~Tap() = default;

  /// These throw to fail.
  virtual void connecting(const DriverContext& context) = 0;
  virtual void subscribing(const std::string& queue) = 0;

  /// Only a message that is `refused` is not stored.
  virtual PublishStatus publishing(const Outgoing& outgoing) = 0;
  /// Returns false to fail the step.
  virtual bool settling(const std::string& queue, const Envelope& message, const Step& step) = 0;
};

/// The broker itself. Whichever thread makes a message available hands it to a subscriber.
class Queues : public std::enable_shared_from_this<Queues> {
 public:
  struct Subscriber;

  explicit Queues(Options options, std::shared_ptr<Tap> tap = {});

  [[nodiscard]] Capabilities capabilities() const;
  [[nodiscard]] const std::shared_ptr<Clock>& clock() const { return options_.clock; }

  void connect(const DriverContext& context);
  /// A foreign producer's messages pass the tap by.
  std::vector<PublishResult> publish(std::vector<Outgoing> messages, bool foreign = false);

  std::shared_ptr<Subscriber> subscribe(const QueueSpec& spec, const std::string& dead_letter_queue,
                                        Receiver& receiver);
  void set_fetching(Subscriber& subscriber, bool fetching);
  void settle(Subscriber& subscriber, std::span<Step> steps);
  void close(Subscriber& subscriber);

  QueueCounts count(const std::string& queue);
  /// The ready messages in order, then the delayed ones.
  void browse(const std::string& queue, const Driver::Visitor& visit);

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Place {
    Queue queue;
    std::vector<std::shared_ptr<Subscriber>> subscribers;
  };

  [[nodiscard]] std::optional<std::string> objection_to(const Outgoing& outgoing);
  StepResult apply(Subscriber& subscriber, Step& step);
  Clock::TimePoint ripen_after(Duration delay, Place& place);
  void offer(Lock& lock, Place& place);
  void serve(Lock& lock, Subscriber& subscriber);

  Options options_;
  const std::shared_ptr<Tap> tap_;
  std::mutex mutex_;
  std::condition_variable served_;
  std::map<std::string, Place> places_;
};

std::shared_ptr<Driver> driver_on(std::shared_ptr<Queues> queues);

}  // namespace ferry::memory
