#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include <ferry/caller.hpp>

#include "engine/consumer.hpp"
#include "requests/calls.hpp"

namespace ferry::requests {

/// What is behind a `Caller`: its calls, and an ordinary consumer of their replies.
class Switchboard final : public engine::Dependant,
                          public std::enable_shared_from_this<Switchboard> {
 public:
  Switchboard(std::shared_ptr<engine::Session> session, CallerOptions options);
  ~Switchboard();
  Switchboard(const Switchboard&) = delete;
  Switchboard& operator=(const Switchboard&) = delete;

  std::shared_ptr<Call> begin(Outgoing request, std::optional<Duration> timeout);
  void stop(const engine::DrainSchedule& schedule) override;

 private:
  void listen();
  void launch_consumer();
  void end_consumer();

  const std::shared_ptr<engine::Session> session_;
  const CallerOptions options_;
  const std::string reply_queue_;
  const std::shared_ptr<Calls> calls_;

  std::mutex launching_;  ///< Held across I/O, which `stop` must not wait for.
  std::atomic<bool> listening_ = false;

  std::mutex mutex_;
  std::shared_ptr<engine::Consumer> consumer_;
};

}  // namespace ferry::requests
