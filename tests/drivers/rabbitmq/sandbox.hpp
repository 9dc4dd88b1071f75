#pragma once

#include <mutex>
#include <set>
#include <string>

#include <ferry/drivers/rabbitmq.hpp>

#include "drivers/rabbitmq/raw_client.hpp"
#include "rig/broker.hpp"
#include "rig/proxy.hpp"

namespace ferry::rabbitmq {

/// One test's use of a broker. It deletes the test's queues afterwards, since each quorum queue
/// slows the restarts of later tests.
class Sandbox {
 public:
  explicit Sandbox(const std::string& broker_name) : broker(broker_name) {}
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  ~Sandbox() {
    try {
      const RawClient client = raw();
      for (const std::string& queue : queues_) client.remove(queue);
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): it is only tidying.
    }
  }

  /// Notes a queue to delete.
  std::string own(std::string queue) {
    const std::lock_guard lock{mutex_};
    queues_.insert(queue);
    return queue;
  }

  /// For a driver that goes through the proxy.
  Options options() {
    Options options = parse_url(proxy.url());
    options.connect_timeout = std::chrono::seconds(30);
    options.max_reconnect_delay = Duration(500);
    options.dead_letter_name = [this](const std::string& queue) {
      // It may be TOPIC.GROUP, whose queue no other function is asked about.
      if (const auto dot = queue.rfind('.'); dot != std::string::npos) {
        own(std::string(queue).replace(dot, 1, "/"));
      }
      return own(queue + ".dlq");
    };
    options.delay_queue_name = [this](const std::string& queue, Duration delay) {
      return own(queue + ".delay." + std::to_string(delay.count()));
    };
    return options;
  }

  [[nodiscard]] RawClient raw() const { return RawClient(broker.url()); }

  rig::Broker broker;
  rig::Proxy proxy{broker.url()};

 private:
  std::mutex mutex_;
  std::set<std::string> queues_;
};

}  // namespace ferry::rabbitmq
