#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "rig/socket.hpp"

namespace ferry::rig {

/// Stands between a client and a server on loopback, and breaks the link on request.
/// A fault lasts until heal() or the next fault.
class Proxy {
 public:
  /// Forwards to the 127.0.0.1:PORT or localhost:PORT in a URL.
  explicit Proxy(std::string server_url);
  ~Proxy();

  /// The server's URL with the proxy's port.
  const std::string& url() const { return url_; }
  std::uint16_t port() const { return listener_.port(); }

  /// How many connections clients have made, refused ones included.
  std::size_t connections() const;

  /// Closes every open link. New ones are not affected.
  void cut();
  /// Closes each new link at once. Open ones carry on.
  void refuse() { set(Fault::refuse); }
  /// Holds back all bytes, both ways, and keeps the links open.
  void stall() { set(Fault::stall); }
  /// Forwards requests and discards what the server sends.
  void drop_replies() { set(Fault::drop_replies); }
  void heal() { set(Fault::none); }

 private:
  enum class Fault { none, refuse, stall, drop_replies };
  struct Link;

  void set(Fault fault);
  void accept_clients();
  void forward(Link& link, const Socket& from, const Socket& to);

  Socket listener_ = Socket::listen();
  std::string url_;
  std::uint16_t server_port_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Fault fault_ = Fault::none;
  std::size_t connections_ = 0;
  std::list<Link> links_;
  std::thread acceptor_;
};

}  // namespace ferry::rig
