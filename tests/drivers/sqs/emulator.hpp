#pragma once

#include <map>
#include <string>

#include <nlohmann/json.hpp>

#include <ferry/drivers/sqs.hpp>

#include "drivers/sqs/http.hpp"

namespace ferry::sqs::test {

using Json = nlohmann::json;

/// A driver's options for a server on loopback, with keys whose signatures the emulator checks.
Options options_for(const std::string& endpoint);

/// The emulator that `./dev brokers up sqs` started, reached without the driver.
class Emulator {
 public:
  /// Without that broker, ends the test as `rig::require_env` does.
  Emulator();

  /// Such as sqs://us-east-1?endpoint=http://127.0.0.1:1234.
  [[nodiscard]] const std::string& url() const { return url_; }
  [[nodiscard]] const std::string& endpoint() const { return endpoint_; }
  [[nodiscard]] std::string url_of(const std::string& queue) const;

  [[nodiscard]] Response try_call(const std::string& action, const Json& request) const;
  /// Adds the queue's URL to the request. Throws if the call fails.
  Json call(const std::string& action, const std::string& queue,
            Json request = Json::object()) const;

  void create(const std::string& queue, std::map<std::string, std::string> attributes = {}) const;
  void send(const std::string& queue, const std::string& body,
            const Json& attributes = Json::object()) const;

  /// How many calls of a kind were made on the queues whose names start with `prefix`. A kind is an
  /// action, "all", or "refused" for those that broke one of AWS's limits.
  [[nodiscard]] int calls(const std::string& prefix, const std::string& kind) const;

 private:
  std::string url_;
  std::string endpoint_;
  std::uint16_t port_;
};

}  // namespace ferry::sqs::test
