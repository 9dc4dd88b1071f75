#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "drivers/nats/jetstream.hpp"

namespace ferry::nats {

/// Stores messages, in order, in streams that it has first made sure of.
///
/// The server confirms a message for a topic that has no group, and drops it. So such a topic is
/// not fit, and a topic's confirmations count only once a later look shows that it still has a
/// group. Likewise for a stream that is `only_for` one group, which nobody would read without it.
class Sender {
 public:
  using OnResult = std::function<void(PublishResult)>;

  Sender(Client& client, const DriverContext& context);

  [[nodiscard]] bool is_fit(const Stream& stream) const;
  /// Calls `task` once `stream` is known to be fit, and in the order of these calls.
  void when_fit(const Stream& stream, Deadline deadline, net::Task task, net::OnFault fail);
  void store(const Stream& stream, Frame frame, OnResult on_result);

  /// A delayed message is marked with when it is due. Throws `ConfigError`.
  [[nodiscard]] Frame frame_for(Envelope message, Duration delay) const;
  [[nodiscard]] const core::WireNames& names() const { return names_; }

 private:
  struct Check {
    Check(net::EventLoop& loop, Stream checked) : stream(std::move(checked)), passed(loop) {}
    Stream stream;
    net::Gate passed;
    bool under_way = false;
    std::deque<std::pair<OnResult, PublishResult>> await_look;
    bool looking = false;
  };

  using OnObjection = std::function<void(const std::optional<net::Fault>&)>;

  void look_for_groups(Check& check);
  /// Objects if the stream lacks the group that it needs.
  void ask_for_group(const Stream& stream, const OnObjection& then, const net::OnFault& fail);

  Client& client_;
  JetStream jetstream_;
  core::WireNames names_;
  std::map<std::string, Check> checks_;  ///< By the stream's name.
};

}  // namespace ferry::nats
