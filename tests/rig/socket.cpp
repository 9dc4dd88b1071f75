#include "rig/socket.hpp"

#include <array>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

namespace ferry::rig {
namespace {

sockaddr_in loopback(std::uint16_t port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

sockaddr* generic(sockaddr_in& address) {
  return reinterpret_cast<sockaddr*>(&address);
}

int new_socket() {
  return checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
}

}  // namespace

Socket::Socket(int fd) : descriptor_{fd} {
  const int on = 1;
  ::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Socket Socket::listen() {
  Socket socket{new_socket()};
  auto address = loopback(0);
  checked(::bind(socket.descriptor_.get(), generic(address), sizeof address), "bind");
  checked(::listen(socket.descriptor_.get(), SOMAXCONN), "listen");
  return socket;
}

std::optional<Socket> Socket::connect(std::uint16_t port) {
  Socket socket{new_socket()};
  auto address = loopback(port);
  if (::connect(socket.descriptor_.get(), generic(address), sizeof address) != 0) return {};
  return socket;
}

std::uint16_t Socket::port() const {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  checked(::getsockname(descriptor_.get(), generic(address), &size), "getsockname");
  return ntohs(address.sin_port);
}

std::optional<Socket> Socket::accept() const {
  const auto fd = TEMP_FAILURE_RETRY(::accept4(descriptor_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (fd < 0) return {};
  return Socket{static_cast<int>(fd)};
}

std::string Socket::receive() const {
  std::array<char, 65536> buffer;
  const auto size = TEMP_FAILURE_RETRY(::recv(descriptor_.get(), buffer.data(), buffer.size(), 0));
  return size > 0 ? std::string(buffer.data(), size) : std::string{};
}

bool Socket::send(std::string_view bytes) const {
  while (!bytes.empty()) {
    const auto sent =
        TEMP_FAILURE_RETRY(::send(descriptor_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    bytes.remove_prefix(sent);
  }
  return true;
}

void Socket::finish_sending() const {
  ::shutdown(descriptor_.get(), SHUT_WR);
}

void Socket::shut_down() const {
  ::shutdown(descriptor_.get(), SHUT_RDWR);
}

}  // namespace ferry::rig
