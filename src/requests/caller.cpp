#include <utility>

#include <ferry/caller.hpp>

#include "core/text.hpp"
#include "requests/switchboard.hpp"

namespace ferry {

RequestFailed::RequestFailed(std::string reason, std::optional<int> status,
                             const std::string& error)
    : Error(ErrorCode::request_failed, "the request failed (" + reason + "): " + error),
      reason_(std::move(reason)),
      status_(status) {}

NoReply::NoReply(std::string id, const std::string& why)
    : Error(ErrorCode::no_reply, "request " + core::quote(id) + " has no reply: " + why),
      id_(std::move(id)) {}

bool detail::is_ready(requests::Call& call) {
  return call.has_ended();
}

const Envelope& detail::await_reply(requests::Call& call) {
  return call.reply();
}

void detail::when_ready(requests::Call& call, std::function<void()> callback) {
  call.then(std::move(callback));
}

Caller::Caller(const Connection& connection, CallerOptions options)
    : connection_(connection),
      switchboard_(std::make_shared<requests::Switchboard>(engine::Session::of(connection),
                                                           std::move(options))) {}

Envelope Caller::request(Outgoing message, std::optional<Duration> timeout) const {
  return request_async(std::move(message), timeout).get();
}

PendingReply<Envelope> Caller::request_async(Outgoing message,
                                             std::optional<Duration> timeout) const {
  return {begin(std::move(message), timeout), [](const Envelope& reply) { return reply; }};
}

std::shared_ptr<requests::Call> Caller::begin(Outgoing message,
                                              std::optional<Duration> timeout) const {
  return switchboard_->begin(std::move(message), timeout);
}

}  // namespace ferry
