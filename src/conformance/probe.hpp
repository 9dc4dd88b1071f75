#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "conformance/trial.hpp"

namespace ferry::conformance {

/// Stands in for the engine: a subscription to the trial's queue, on a driver of its own, that a
/// case steps by hand. Whatever the driver does against the `Receiver` contract fails the case.
class Probe final : private Receiver {
 public:
  explicit Probe(Trial& trial, bool fetching = true);
  ~Probe();
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;

  [[nodiscard]] Subscription& subscription() const { return *subscription_; }
  [[nodiscard]] bool up() const { return up_; }
  /// How many deliveries have come that `next` has not returned.
  [[nodiscard]] std::size_t unread() const;

  /// Waits for the next delivery.
  Delivery next();
  /// Waits for the next delivery with this id, and passes over any others.
  Delivery next(const std::string& id);

  /// Sends a step without waiting, and returns its ticket. A copy is of the unchanged message.
  std::uint64_t begin(const Delivery& delivery, Action action, Duration delay = {});
  /// Waits for the result of a step that has begun.
  StepResult result_of(std::uint64_t ticket);
  /// Sends a step and waits for its result.
  StepStatus settle(const Delivery& delivery, Action action, Duration delay = {});

  /// Requires that a new message arrives, and nothing else.
  void require_nothing_left();
  /// Closes the subscription. The probe goes on listening for calls that come too late.
  void close();

 private:
  class Call;

  void deliver(std::span<Delivery> deliveries) override;
  void settled(std::span<const StepResult> results) override;
  void recall(const std::function<bool(Token)>& wanted) override;
  void link_changed(Link link, std::string_view cause) override;

  [[nodiscard]] bool finishes(Action action, StepStatus status) const;

  Trial& trial_;
  const std::size_t window_;
  std::atomic<int> calls_ = 0;
  std::atomic<bool> up_ = false;
  std::atomic<bool> closed_ = false;

  mutable std::mutex mutex_;
  std::vector<Delivery> deliveries_;
  std::size_t read_ = 0;
  std::vector<Token> held_;
  std::uint64_t last_ticket_ = 0;
  std::map<std::uint64_t, Step> under_way_;
  std::map<std::uint64_t, StepResult> results_;

  std::shared_ptr<Driver> driver_;
  std::unique_ptr<Subscription> subscription_;
};

}  // namespace ferry::conformance
