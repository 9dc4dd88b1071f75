#pragma once

#include <string>
#include <vector>

namespace ferry::rig {

/// The value of a variable that `./dev brokers env` exports. If it is missing, this ends the test
/// that called it, from its body or its fixture: as skipped, or as failed when CI=true.
std::string require_env(const std::string& variable);

/// A file of the throw-away CA: ca.pem, server.pem, server.key, client.pem or client.key.
std::string tls_file(const std::string& name);

/// A Python that has boto3, botocore, pika and nats-py.
std::string python();

/// A real broker that `./dev brokers up` started. The destructor leaves it running again.
class Broker {
 public:
  /// Takes a name that `./dev brokers` knows. Without that broker, ends the test like require_env.
  explicit Broker(std::string name);
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;
  ~Broker();

  const std::string& name() const { return name_; }
  const std::string& url() const { return url_; }
  /// Names the host localhost, the only name in the server's certificate.
  std::string tls_url() const;

  /// Each returns when it has taken effect. Ports and data outlast a restart.
  void stop() { disturb("stop"); }
  void kill() { disturb("kill"); }
  void freeze() { disturb("freeze"); }
  void thaw() { control("thaw"); }
  void start();

  /// Runs rabbitmqctl, redis-cli or a Kafka tool. Returns its output, and throws if it fails.
  std::string ctl(const std::vector<std::string>& arguments) const {
    return control("ctl", arguments);
  }

 private:
  void disturb(const std::string& action);
  std::string control(const std::string& action,
                      const std::vector<std::string>& arguments = {}) const;

  std::string name_;
  std::string url_;
  bool disturbed_ = false;
};

inline Broker require_broker(std::string name) {
  return Broker{std::move(name)};
}

}  // namespace ferry::rig
