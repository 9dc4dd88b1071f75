#pragma once

#include <optional>
#include <sstream>
#include <string>
#include <string_view>

#include <ferry/listener.hpp>

#include "rig/socket.hpp"

namespace ferry {

struct Response {
  int status = 0;  ///< Zero if the connection ended with no answer.
  std::string head{};
  std::string body{};
};

inline rig::Socket connect_to(const Listener& listener) {
  return rig::Socket::connect(listener.port()).value();
}

inline Response read_response(const rig::Socket& socket) {
  std::string text;
  for (std::string more; !(more = socket.receive()).empty();) text += more;
  const std::size_t end = text.find("\r\n\r\n");
  if (end == std::string::npos) return {};
  return {std::stoi(text.substr(text.find(' '))), text.substr(0, end), text.substr(end + 4)};
}

inline Response ask(const Listener& listener, std::string_view request) {
  const rig::Socket socket = connect_to(listener);
  socket.send(request);
  return read_response(socket);
}

inline Response get(const Listener& listener, const std::string& path) {
  return ask(listener, "GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n");
}

/// The value of one series in a scrape.
inline std::optional<double> sample(const std::string& scrape, const std::string& series) {
  std::istringstream lines(scrape);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(series + ' ')) return std::stod(line.substr(series.size()));
  }
  return std::nullopt;
}

}  // namespace ferry
