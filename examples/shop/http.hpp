#pragma once

// As much of a web framework as the order API needs. There is nothing of Ferry's in it.

#include <functional>
#include <string>
#include <vector>

namespace shop::http {

struct Request {
  std::string method;
  std::vector<std::string> path;  ///< Its segments, decoded.
  std::string body;
};

struct Response {
  unsigned status;
  std::string text;
};

using Handler = std::function<Response(const Request&)>;

/// Serves on 127.0.0.1 and this thread, until SIGTERM or SIGINT. Port 0 is any that is free.
void serve(const std::string& port, const Handler& handler);

}  // namespace shop::http
