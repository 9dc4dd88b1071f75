#include <atomic>
#include <utility>

#include "drivers/memory/queues.hpp"

namespace ferry::memory {
namespace {

class MemorySubscription final : public Subscription {
 public:
  MemorySubscription(std::shared_ptr<Queues> queues, const QueueSpec& spec,
                     std::string dead_letter_queue, Receiver& receiver)
      : queues_(std::move(queues)),
        info_{.dead_letter_queue = std::move(dead_letter_queue)},
        subscriber_(queues_->subscribe(spec, info_.dead_letter_queue, receiver)) {
    receiver.link_changed(Link::up, {});
  }
  ~MemorySubscription() override { queues_->close(*subscriber_); }
  MemorySubscription(const MemorySubscription&) = delete;
  MemorySubscription& operator=(const MemorySubscription&) = delete;

  [[nodiscard]] SubscriptionInfo info() const override { return info_; }
  void set_fetching(bool fetching) override { queues_->set_fetching(*subscriber_, fetching); }
  void settle(std::span<Step> steps) override { queues_->settle(*subscriber_, steps); }
  void close(Deadline /*deadline*/) override { queues_->close(*subscriber_); }

 private:
  std::shared_ptr<Queues> queues_;
  SubscriptionInfo info_;
  std::shared_ptr<Queues::Subscriber> subscriber_;
};

class MemoryDriver final : public Driver {
 public:
  explicit MemoryDriver(std::shared_ptr<Queues> queues) : queues_(std::move(queues)) {}

  [[nodiscard]] std::string_view name() const override { return "memory"; }
  [[nodiscard]] Capabilities capabilities(std::string_view /*queue*/) const override {
    return queues_->capabilities();
  }
  [[nodiscard]] std::shared_ptr<Clock> clock() const override { return queues_->clock(); }

  void connect(const DriverContext& context, Deadline /*deadline*/) override {
    open().connect(context);
  }

  std::unique_ptr<Subscription> subscribe(const QueueSpec& spec, Receiver& receiver,
                                          Deadline deadline) override {
    declare(spec, deadline);
    return std::make_unique<MemorySubscription>(queues_, spec, dead_letter_queue(spec, deadline),
                                                receiver);
  }

  void publish(std::vector<Outgoing> messages, Deadline /*deadline*/,
               PublishCallback done) override {
    if (closed_) {
      return done({messages.size(), {.status = PublishStatus::refused, .error = closed_text}});
    }
    done(queues_->publish(std::move(messages)));
  }

  void close(Deadline /*deadline*/) override { closed_ = true; }

  /// A queue comes to be when it is first named, so there is only the checking to do.
  void declare(const QueueSpec& spec, Deadline /*deadline*/) override {
    open();
    if (spec.broker.has_value()) throw ConfigError("the memory broker takes no consumer options");
    if (!spec.group.empty()) throw ConfigError("the memory broker has no consumer groups");
  }

  std::string dead_letter_queue(const QueueSpec& spec, Deadline /*deadline*/) override {
    if (!spec.dead_letters.enabled) return {};
    return spec.dead_letters.queue.empty() ? spec.queue + ".dlq" : spec.dead_letters.queue;
  }

  QueueCounts count(const QueueSpec& spec, Deadline /*deadline*/) override {
    return open().count(spec.queue);
  }

  bool browse(const std::string& queue, Duration /*timeout*/, const Visitor& visit) override {
    open().browse(queue, visit);
    return true;
  }

 private:
  static constexpr const char* closed_text = "the driver is closed";

  Queues& open() {
    if (closed_) throw BrokerError(closed_text);
    return *queues_;
  }

  std::shared_ptr<Queues> queues_;
  std::atomic<bool> closed_ = false;
};

}  // namespace

std::shared_ptr<Driver> driver_on(std::shared_ptr<Queues> queues) {
  return std::make_shared<MemoryDriver>(std::move(queues));
}

Broker::Broker(Options options) : queues_(std::make_shared<Queues>(std::move(options))) {}

std::shared_ptr<Driver> Broker::driver() const {
  return driver_on(queues_);
}

}  // namespace ferry::memory
