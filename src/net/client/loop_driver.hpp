#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <ferry/driver.hpp>

#include "net/client/channel.hpp"
#include "net/client/publications.hpp"
#include "net/client/reactor.hpp"

namespace ferry::net {

/// Connects, publishes and closes for a driver whose work is done on one event loop.
/// The destructor of the derived class must call `close`.
class LoopDriver : public Driver, public std::enable_shared_from_this<LoopDriver> {
 public:
  void connect(const DriverContext& context, Deadline deadline) override;
  void publish(std::vector<Outgoing> messages, Deadline deadline, PublishCallback done) override;
  void close(Deadline deadline) override;

 protected:
  // These three run on the loop.

  /// Makes the connection that publishes and tools use.
  virtual Channel& open(EventLoop& loop) = 0;
  /// Sends one message, while that connection is up. Throws `ConfigError` to refuse it.
  virtual void send(const std::shared_ptr<Publication>& publication, std::size_t index,
                    Deadline deadline) = 0;
  /// Destroys what `open` made.
  virtual void disconnect() = 0;

  /// Like `Reactor::await`, but begins once the connection is up.
  template <typename Result, typename Begin>
  Result await(Deadline deadline, const Begin& begin) {
    return reactor_->await<Result>(
        deadline, [this, deadline, begin](const auto& succeed, const auto& fail) {
          if (channel_ == nullptr) return fail(Fault{"the driver is not connected"});
          channel_->when_up(deadline, [begin, succeed, fail] { begin(succeed, fail); }, fail);
        });
  }

  [[nodiscard]] const std::shared_ptr<Reactor>& reactor() const { return reactor_; }
  /// Fixed once `connect` has been called.
  [[nodiscard]] const DriverContext& context() const { return context_; }

 private:
  void send_all(const std::shared_ptr<Publication>& publication, Deadline deadline);

  std::shared_ptr<Reactor> reactor_ = std::make_shared<Reactor>();
  DriverContext context_;
  Channel* channel_ = nullptr;
  std::optional<Publications> publications_{std::in_place, reactor_->loop()};
};

}  // namespace ferry::net
