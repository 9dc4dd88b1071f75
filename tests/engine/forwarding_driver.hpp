#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <ferry/driver.hpp>

namespace ferry {

/// Passes every call on, so that a test need override only those that it is about.
class ForwardingDriver : public Driver {
 public:
  explicit ForwardingDriver(std::shared_ptr<Driver> inner) : inner_(std::move(inner)) {}

  std::string_view name() const override { return inner_->name(); }
  Capabilities capabilities(std::string_view queue) const override {
    return inner_->capabilities(queue);
  }
  std::shared_ptr<Clock> clock() const override { return inner_->clock(); }
  void connect(const DriverContext& context, Deadline deadline) override {
    inner_->connect(context, deadline);
  }
  std::unique_ptr<Subscription> subscribe(const QueueSpec& spec, Receiver& receiver,
                                          Deadline deadline) override {
    return inner_->subscribe(spec, receiver, deadline);
  }
  void publish(std::vector<Outgoing> messages, Deadline deadline, PublishCallback done) override {
    inner_->publish(std::move(messages), deadline, std::move(done));
  }
  void close(Deadline deadline) override { inner_->close(deadline); }
  void declare(const QueueSpec& spec, Deadline deadline) override {
    inner_->declare(spec, deadline);
  }
  std::string dead_letter_queue(const QueueSpec& spec, Deadline deadline) override {
    return inner_->dead_letter_queue(spec, deadline);
  }
  QueueCounts count(const QueueSpec& spec, Deadline deadline) override {
    return inner_->count(spec, deadline);
  }
  std::unique_ptr<Cursor> scan(const std::string& queue, Duration timeout) override {
    return inner_->scan(queue, timeout);
  }

 private:
  std::shared_ptr<Driver> inner_;
};

}  // namespace ferry
