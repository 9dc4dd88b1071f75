#pragma once

#include <cstdint>
#include <string>

namespace ferry::net {

struct Address {
  std::string host{};  ///< A name or an IP address, with no brackets.
  std::uint16_t port = 0;

  bool operator==(const Address&) const = default;
};

/// "host:port", or "[::1]:port".
inline std::string to_string(const Address& address) {
  const bool ipv6 = address.host.find(':') != std::string::npos;
  return (ipv6 ? '[' + address.host + ']' : address.host) + ':' + std::to_string(address.port);
}

}  // namespace ferry::net
