#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "rig/socket.hpp"

// Just enough HTTP, on loopback, to stand in for a part of AWS.

namespace ferry::sqs::test {

struct Request {
  std::string method = "POST";
  std::string path = "/";
  std::map<std::string, std::string> headers{};  ///< Names are in lower case.
  std::string body{};

  /// Empty if there is none.
  [[nodiscard]] std::string header(const std::string& name) const;
};

struct Response {
  int status = 200;
  std::string body{};
  std::string headers{};  ///< Whole lines.
};

class HttpServer {
 public:
  /// Runs on a thread for each connection. Returning nothing leaves the client waiting.
  using Handler = std::function<std::optional<Response>(const Request&)>;

  explicit HttpServer(Handler handler);
  ~HttpServer();

  [[nodiscard]] std::string url() const;
  /// All that have arrived, answered or not.
  [[nodiscard]] std::vector<Request> requests() const;

 private:
  void serve(const rig::Socket& client);

  Handler handler_;
  rig::Socket listener_ = rig::Socket::listen();
  mutable std::mutex mutex_;
  std::vector<Request> requests_;
  std::list<rig::Socket> clients_;
  std::vector<std::jthread> threads_;
  std::thread acceptor_;
};

/// Throws if no answer comes.
Response exchange(std::uint16_t port, const Request& request);

}  // namespace ferry::sqs::test
