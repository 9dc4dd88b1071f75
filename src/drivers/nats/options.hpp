#pragma once

#include <string>

#include <ferry/drivers/nats.hpp>

#include "net/address.hpp"

namespace ferry::nats {

/// Both throw `ConfigError`.
void check(const Options& options);
net::Address address_of(const std::string& server);

}  // namespace ferry::nats
