// The driver and its subscriptions, as other threads see them. The work is done on the loop.

#include <algorithm>
#include <atomic>
#include <iterator>
#include <mutex>
#include <utility>

#include <ferry/drivers/rabbitmq.hpp>

#include "core/queue_names.hpp"
#include "drivers/rabbitmq/feed.hpp"
#include "drivers/rabbitmq/inspect.hpp"
#include "drivers/rabbitmq/options.hpp"
#include "drivers/rabbitmq/pass.hpp"

namespace ferry::rabbitmq {
namespace {

class RabbitSubscription final : public Subscription {
 public:
  RabbitSubscription(std::shared_ptr<Runtime> runtime, const QueueSpec& spec, Receiver& receiver)
      : runtime_(std::move(runtime)),
        feed_(std::make_shared<Feed>(*runtime_, spec, layout_of(spec, runtime_->options),
                                     receiver)) {}
  ~RabbitSubscription() override { RabbitSubscription::close(Deadline::clock::now()); }

  void start(Deadline deadline) {
    const auto [fault] = runtime_->await<std::optional<Fault>>(
        [&](const auto& done) { feed_->start(deadline, done); });
    throw_if(fault);
  }

  [[nodiscard]] SubscriptionInfo info() const override { return feed_->info(); }
  [[nodiscard]] std::size_t unconfirmed_acks() const override { return feed_->unconfirmed_acks(); }

  void set_fetching(bool fetching) override {
    runtime_->loop.post([feed = feed_, fetching] { feed->set_fetching(fetching); });
  }

  void settle(std::span<Step> steps) override {
    std::vector<Step> own(std::move_iterator(steps.begin()), std::move_iterator(steps.end()));
    runtime_->loop.post([feed = feed_, own = std::move(own)] { feed->settle(own); });
  }

  void close(Deadline deadline) override {
    if (closed_.exchange(true)) return;
    runtime_->await([feed = feed_, deadline](const auto& done) { feed->close(deadline, done); });
    // The feed's last call must have returned before the feed may go.
    runtime_->run([] {});
  }

 private:
  std::shared_ptr<Runtime> runtime_;
  std::shared_ptr<Feed> feed_;
  std::atomic<bool> closed_ = false;
};

class RabbitDriver final : public Driver {
 public:
  explicit RabbitDriver(Options options)
      : runtime_(std::make_shared<Runtime>(std::move(options))) {}
  ~RabbitDriver() override { RabbitDriver::close(Deadline::clock::now()); }

  [[nodiscard]] std::string_view name() const override { return "rabbitmq"; }

  [[nodiscard]] Capabilities capabilities(std::string_view /*queue*/) const override {
    const Options& options = runtime_->options;
    return {.in_process_delay = std::min(options.in_process_delay, options.consumer_timeout / 2),
            .max_retry_delay = DelayLevels::longest,
            .max_publish_delay = DelayLevels::longest,
            .max_hold = options.consumer_timeout,
            .topics = true,
            .reply_queues = true,
            .crash_marks = true};
  }

  void connect(const DriverContext& context, Deadline deadline) override {
    runtime_->run([&] {
      runtime_->logger = context.logger;
      runtime_->format.emplace(runtime_->options, context.header_prefix);
    });
    carry_out(runtime_->publishing, shared_plan(runtime_->options), deadline);
  }

  std::unique_ptr<Subscription> subscribe(const QueueSpec& spec, Receiver& receiver,
                                          Deadline deadline) override {
    auto subscription = std::make_unique<RabbitSubscription>(runtime_, spec, receiver);
    subscription->start(deadline);
    return subscription;
  }

  void publish(std::vector<Outgoing> messages, Deadline deadline, PublishCallback done) override {
    std::vector<Publication> publications;
    publications.reserve(messages.size());
    for (Outgoing& message : messages) {
      publications.push_back(runtime_->format->publication(std::move(message)));
    }
    std::unique_lock lock(closing_);
    if (closed_) {
      lock.unlock();
      const PublishResult refusal{PublishStatus::refused, "the driver is closed"};
      return done(std::vector(publications.size(), refusal));
    }
    runtime_->loop.post([&publisher = runtime_->publisher, publications = std::move(publications),
                         deadline, done = std::move(done)]() mutable {
      publisher.publish(std::move(publications), deadline, std::move(done));
    });
  }

  void close(Deadline deadline) override {
    if (const std::lock_guard lock(closing_); std::exchange(closed_, true)) return;
    Runtime& runtime = *runtime_;
    runtime.await([&](const auto& done) { runtime.publisher.flush(deadline, done); });
    runtime.await([&](const auto& done) { runtime.publishing.close(deadline, done); });
    runtime.await([&](const auto& done) { runtime.consuming.close(deadline, done); });
  }

  void declare(const QueueSpec& spec, Deadline deadline) override {
    if (core::is_reply_queue(spec.queue)) {
      throw ConfigError("a reply queue cannot be declared: its consumer makes it");
    }
    carry_out(runtime_->consuming, layout_of(spec, runtime_->options).plan, deadline);
  }

  std::string dead_letter_queue(const QueueSpec& spec, Deadline /*deadline*/) override {
    return layout_of(spec, runtime_->options).dead_letter_queue;
  }

  QueueCounts count(const QueueSpec& spec, Deadline deadline) override {
    QueueSpec counted = spec;
    counted.dead_letters = DeadLetters::off();
    return count_queues(*runtime_, layout_of(counted, runtime_->options), deadline);
  }

  std::unique_ptr<Cursor> scan(const std::string& queue, Duration timeout) override {
    return begin_pass(runtime_, queue, timeout);
  }

 private:
  void carry_out(Connector& connector, Plan plan, Deadline deadline) {
    throw_if(runtime_->carry_out(connector, std::move(plan), deadline).fault);
  }

  std::shared_ptr<Runtime> runtime_;
  /// Puts each publish either before the final flush, or after the refusals begin.
  std::mutex closing_;
  bool closed_ = false;
};

}  // namespace

std::shared_ptr<Driver> driver(Options options) {
  check(options);
  return std::make_shared<RabbitDriver>(std::move(options));
}

}  // namespace ferry::rabbitmq
