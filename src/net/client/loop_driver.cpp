#include "net/client/loop_driver.hpp"

#include <utility>

#include "core/overdue.hpp"

namespace ferry::net {

void LoopDriver::connect(const DriverContext& context, Deadline deadline) {
  reactor_->post([this, context] {
    if (channel_ != nullptr) return;
    context_ = context;
    channel_ = &open(reactor_->loop());
  });
  await<bool>(deadline, [](const auto& succeed, const auto& /*fail*/) { succeed(true); });
}

void LoopDriver::publish(std::vector<Outgoing> messages, Deadline deadline, PublishCallback done) {
  const auto count = messages.size();
  const bool posted = reactor_->post([this, batch = std::move(messages), deadline, done]() mutable {
    const auto publication = publications_->begin(std::move(batch), deadline, std::move(done));
    if (channel_ == nullptr) return publication->give_up("the driver is not connected");
    if (publications_->clogged()) return publication->give_up(std::string(core::overdue_refusal));
    channel_->when_up(
        deadline, [this, publication, deadline] { send_all(publication, deadline); },
        [publication](const Fault& cause) { publication->give_up(cause.text); });
  });
  if (posted) return;
  done(std::vector(
      count, PublishResult{.status = PublishStatus::refused, .error = "the connection is closed"}));
}

void LoopDriver::send_all(const std::shared_ptr<Publication>& publication, Deadline deadline) {
  for (std::size_t index = 0; index < publication->messages.size(); ++index) {
    try {
      send(publication, index, deadline);
    } catch (const ConfigError& error) {
      publication->answer(index, {PublishStatus::refused, error.what()});
    }
  }
  publication->messages.clear();
}

void LoopDriver::close(Deadline deadline) {
  reactor_->linger(deadline, [this](Task done) { publications_->when_idle(std::move(done)); });
  reactor_->shut([this] {
    publications_.reset();
    channel_ = nullptr;
    disconnect();
  });
}

}  // namespace ferry::net
