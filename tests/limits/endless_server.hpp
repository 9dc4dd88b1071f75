#pragma once

#include <string>
#include <thread>

#include "rig/socket.hpp"

namespace ferry::test {

/// Answers one request with `start`, then repeats `filler` until its client hangs up, or has taken
/// more than any cap on its memory would hold.
class EndlessServer {
 public:
  EndlessServer(std::string start, std::string filler)
      : thread_([this, start = std::move(start), filler = std::move(filler)]() mutable {
          const auto client = listener_.accept();
          if (!client || client->receive().empty() || !client->send(start)) return;
          while (filler.size() < 65'536) filler += filler;
          for (std::size_t sent = 0; sent < most_bytes && client->send(filler);) {
            sent += filler.size();
          }
        }) {}
  ~EndlessServer() { listener_.shut_down(); }

  [[nodiscard]] std::uint16_t port() const { return listener_.port(); }
  [[nodiscard]] std::string url() const { return "http://127.0.0.1:" + std::to_string(port()); }

 private:
  static constexpr std::size_t most_bytes = std::size_t{1} << 30U;

  rig::Socket listener_ = rig::Socket::listen();
  std::jthread thread_;
};

}  // namespace ferry::test
