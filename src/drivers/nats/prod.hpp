#pragma once

#include <cstdint>

#include "drivers/nats/client.hpp"
#include "drivers/nats/layout.hpp"

namespace ferry::nats {

/// Gets a consumer going that a killed server has left stuck.
///
/// Server 2.9 can come back awaiting acks for messages that it has deleted. It queues these for
/// redelivery, ahead of new ones, and stops at each until something wakes it. So on a quiet stream
/// new messages would wait for ever.
class Prod {
 public:
  /// `stream` must outlive this.
  Prod(Client& client, const Stream& stream) : client_(client), stream_(stream) {}

  /// The server may have been restarted.
  void doubt() { in_doubt_ = true; }
  /// Call it while a pull is open and brings nothing.
  void look();

 private:
  void wake_server(std::int64_t times);

  Client& client_;
  const Stream& stream_;
  bool in_doubt_ = true;  ///< Until the consumer is seen to await no ack.
  bool under_way_ = false;
};

}  // namespace ferry::nats
