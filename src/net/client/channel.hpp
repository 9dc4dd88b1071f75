#pragma once

#include <utility>

#include "core/random.hpp"
#include "net/backoff.hpp"
#include "net/client/gate.hpp"

namespace ferry::net {

/// A connection that is dialled again, with backoff, for as long as this lives.
class Channel {
 public:
  struct Observer {
    Task up = [] {};
    OnFault down = [](const Fault&) {};  ///< Also hears of each attempt that fails.
  };

  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  [[nodiscard]] bool is_up() const { return gate_.is_open(); }
  void when_up(Deadline deadline, Task task, OnFault fail) {
    gate_.pass(deadline, std::move(task), std::move(fail));
  }

 protected:
  Channel(EventLoop& loop, Observer observer)
      : observer_(std::move(observer)), gate_(loop), redial_(loop) {
    redial_.start(Duration::zero(), [this] { dial(); });
  }
  ~Channel() = default;

  /// Begins an attempt, which ends in `came_up` or `went_down`.
  virtual void dial() = 0;

  void came_up() {
    up_since_ = Deadline::clock::now();
    gate_.open();
    observer_.up();
  }

  void went_down(const Fault& cause) {
    if (is_up() && Deadline::clock::now() - up_since_ > std::chrono::seconds(1)) backoff_.reset();
    redial_.start(backoff_.next(core::random_fraction()), [this] { dial(); });
    gate_.shut(cause);
    observer_.down(cause);
  }

 private:
  Observer observer_;
  Gate gate_;
  Timer redial_;
  Backoff backoff_{Duration(100), Duration(2000)};
  Deadline up_since_{};
};

}  // namespace ferry::net
