#pragma once

#include <memory>

#include <nats/nats.h>

#include <ferry/drivers/nats.hpp>

#include "net/address.hpp"

namespace ferry::nats {

template <auto destroy>
struct Destroy {
  void operator()(auto* handle) const { destroy(handle); }
};

using ConnectionHandle = std::unique_ptr<natsConnection, Destroy<natsConnection_Destroy>>;
using MessageHandle = std::unique_ptr<natsMsg, Destroy<natsMsg_Destroy>>;
using SubscriptionHandle = std::unique_ptr<natsSubscription, Destroy<natsSubscription_Destroy>>;

struct Callbacks {
  natsConnectionHandler closed = nullptr;
  natsErrHandler error = nullptr;
  void* closure = nullptr;
};

/// Blocks to make a connection that never reconnects. Throws `ConfigError` or `BrokerError`.
ConnectionHandle dial(const Options& options, const net::Address& server, Callbacks callbacks);

/// The header block of a received message, as it was sent.
std::string_view header_block(const natsMsg& message);

}  // namespace ferry::nats
