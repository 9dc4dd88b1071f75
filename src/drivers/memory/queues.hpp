#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <boost/container/small_vector.hpp>

#include <ferry/drivers/memory.hpp>

#include "drivers/memory/queue.hpp"

namespace ferry::memory {

/// Lets the test harness watch the broker and make it fail. It is called with the broker's lock.
class Tap {
 public:
  virtual ~Tap() = default;

  /// These throw to fail.
  virtual void connecting(const DriverContext& context) = 0;
  virtual void subscribing(const QueueSpec& spec) = 0;

  /// Only a message that is `refused` is not stored.
  virtual PublishStatus publishing(const Outgoing& outgoing) = 0;
  /// Returns false to fail the step.
  virtual bool settling(const QueueSpec& spec, const Envelope& message, const Step& step) = 0;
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

  /// Makes a topic's group. A queue comes to be when it is first used.
  void declare(const QueueSpec& spec);
  std::shared_ptr<Subscriber> subscribe(const QueueSpec& spec, Receiver& receiver);
  void set_fetching(Subscriber& subscriber, bool fetching);
  void settle(Subscriber& subscriber, std::span<Step> steps);
  void close(Subscriber& subscriber);

  // `group` is empty unless `queue` names a topic. These do nothing if there is no such queue.

  /// Calls `read` with the broker's lock.
  void look(const std::string& queue, const std::string& group,
            const std::function<void(const Queue&)>& read);
  void erase(const std::string& queue, const std::string& group, std::span<const Entry> unwanted);

 private:
  template <class Item>
  using Few = boost::container::small_vector<Item, 4>;
  using Lock = std::unique_lock<std::mutex>;

  /// Shared, since a reply queue may go while a timer or another thread is at work on it.
  struct Place : std::enable_shared_from_this<Place> {
    Queue queue;
    std::vector<std::shared_ptr<Subscriber>> subscribers;
  };
  using Places = std::map<std::string, std::shared_ptr<Place>>;

  Place& make(const std::string& queue, const std::string& group = {});
  Place* find(const std::string& queue, const std::string& group = {});
  void find_destinations(const Outgoing& outgoing, Few<Place*>& destinations);
  [[nodiscard]] std::optional<std::string> objection_to(const Outgoing& outgoing,
                                                        const Few<Place*>& destinations) const;
  StepResult apply(Subscriber& subscriber, Step& step);
  Clock::TimePoint ripen_after(Duration delay, Place& place);
  void offer(Lock& lock, Place& place);
  void serve(Lock& lock, Subscriber& subscriber);

  Options options_;
  const std::shared_ptr<Tap> tap_;
  std::mutex mutex_;
  std::condition_variable served_;
  Places queues_;
  std::map<std::string, Places> topics_;  ///< Each one's groups.
};

std::shared_ptr<Driver> driver_on(std::shared_ptr<Queues> queues);

}  // namespace ferry::memory
