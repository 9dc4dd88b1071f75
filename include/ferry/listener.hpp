#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <ferry/metrics.hpp>
#include <ferry/time.hpp>

// Health and metrics over HTTP. Link `ferry::metrics`.

namespace ferry {

struct ListenerOptions {
  /// An address or a name. "0.0.0.0" opens it to the network, with no TLS and no login.
  std::string host = "127.0.0.1";
  std::uint16_t port = 9464;  ///< Zero takes a free one.
  /// Without those whose hooks the app has, `/metrics` gives only the state of its consumers.
  Metrics metrics{};
  /// For a whole connection: its request, and the reading of its answer.
  Duration timeout = std::chrono::seconds(10);
  /// One more closes the oldest, so that idle clients cannot keep a probe out.
  std::size_t max_connections = 64;
};

/// Serves `/healthz`, `/readyz` and `/metrics` on threads of its own, for as long as it lives.
/// Declare it after the app.
class Listener {
 public:
  /// Listens at once, or throws `ConfigError`.
  explicit Listener(const App& app, ListenerOptions options = {});
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  [[nodiscard]] std::uint16_t port() const noexcept;

 private:
  class Server;
  std::unique_ptr<Server> server_;
};

}  // namespace ferry
