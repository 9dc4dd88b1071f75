#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "rig/descriptor.hpp"

namespace ferry::rig {

/// A blocking TCP socket on 127.0.0.1.
class Socket {
 public:
  /// Listens on a free port.
  static Socket listen();
  /// Nothing if the connection is refused.
  static std::optional<Socket> connect(std::uint16_t port);

  std::uint16_t port() const;

  /// Nothing once the socket is shut down.
  std::optional<Socket> accept() const;

  /// The next bytes to arrive: none at the end of the stream.
  std::string receive() const;

  /// False if the connection is broken.
  bool send(std::string_view bytes) const;

  /// Tells the peer that nothing more will be sent.
  void finish_sending() const;

  /// Ends the connection, and wakes every thread that is blocked on it.
  void shut_down() const;

 private:
  explicit Socket(int fd);

  Descriptor descriptor_;
};

}  // namespace ferry::rig
