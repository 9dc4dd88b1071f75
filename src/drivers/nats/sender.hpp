#pragma once

#include <functional>
#include <map>
#include <string>

#include "drivers/nats/jetstream.hpp"

namespace ferry::nats {

/// Stores messages, in order, in streams that it has first made sure of.
class Sender {
 public:
  using OnResult = std::function<void(PublishResult)>;

  Sender(Client& client, const DriverContext& context);

  /// Calls `task` once `stream` is known to be fit, and in the order of these calls.
  void when_fit(const Stream& stream, Deadline deadline, net::Task task, net::OnFault fail);
  void store(const Stream& stream, Frame frame, OnResult on_result);

  /// A delayed message is marked with when it is due. Throws `ConfigError`.
  [[nodiscard]] Frame frame_for(Envelope message, Duration delay) const;
  [[nodiscard]] const core::WireNames& names() const { return names_; }

 private:
  struct Check {
    explicit Check(net::EventLoop& loop) : passed(loop) {}
    net::Gate passed;
    bool under_way = false;
  };

  Client& client_;
  JetStream jetstream_;
  core::WireNames names_;
  std::map<std::string, Check> checks_;  ///< By the stream's name.
};

}  // namespace ferry::nats
