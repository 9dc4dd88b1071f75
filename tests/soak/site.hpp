#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rig/broker.hpp"
#include "rig/proxy.hpp"
#include "rig/scratch.hpp"

namespace ferry::soak {

/// The drivers that were built, memory included.
std::vector<std::string> drivers();

/// Whether the driver's broker is a server.
bool is_networked(const std::string& driver);

/// A driver's broker, and ways to take it from its clients.
class Site {
 public:
  enum class Link { direct, breakable };

  Site(const std::string& driver, Link link);

  /// With options that bring abandoned messages back soon.
  [[nodiscard]] const std::string& url() const { return url_; }

  // These need a server and a breakable link. Kafka's clients bypass a proxy, so there they act on
  // the server itself.

  /// Links stay open, and nothing is read from them.
  void silence();
  /// Links are closed, and new ones refused.
  void take_down();
  void restore();

 private:
  rig::ScratchDir folder_;
  std::optional<rig::Broker> broker_;
  std::optional<rig::Proxy> proxy_;
  std::string url_;
};

}  // namespace ferry::soak
