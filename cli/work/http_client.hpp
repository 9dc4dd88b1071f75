#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <ferry/headers.hpp>
#include <ferry/time.hpp>

namespace ferry::cli {

/// Where requests go.
struct Endpoint {
  std::string url;
  bool loopback = false;

  /// Throws `ConfigError`, which does not quote the URL.
  static Endpoint parse(const std::string& url);
};

struct HttpResponse {
  int status = 0;      ///< Zero if no whole answer came.
  std::string text{};  ///< The start of the body, or with no status, why there is none.
  std::optional<Duration> retry_after{};
  bool given_up = false;
};

/// Posts through libcurl, on a connection that it keeps. One thread uses it at a time.
class HttpClient {
 public:
  explicit HttpClient(const Endpoint& endpoint);
  ~HttpClient();
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;

  /// `headers` must be valid in HTTP. It asks `give_up` every `tick`, and has no other deadline.
  HttpResponse post(const Headers& headers, std::string_view body,
                    const std::function<bool()>& give_up);

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

}  // namespace ferry::cli
