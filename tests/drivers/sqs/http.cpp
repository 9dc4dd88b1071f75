#include "drivers/sqs/http.hpp"

#include <cctype>
#include <cstdlib>
#include <sstream>
#include <stdexcept>

namespace ferry::sqs::test {
namespace {

// However a test program is started, a search for credentials ends on this machine.
[[maybe_unused]] const int metadata_disabled = setenv("AWS_EC2_METADATA_DISABLED", "true", 1);

/// Reads a request, or a response with its status as the path. Nothing at the end of the stream.
std::optional<Request> read_message(const rig::Socket& socket) {
  std::string bytes;
  const auto read_more = [&] {
    const auto more = socket.receive();
    bytes += more;
    return !more.empty();
  };
  constexpr std::string_view blank_line = "\r\n\r\n";
  while (bytes.find(blank_line) == std::string::npos) {
    if (!read_more()) return std::nullopt;
  }

  Request message;
  std::istringstream head(bytes.substr(0, bytes.find(blank_line)));
  bytes.erase(0, bytes.find(blank_line) + blank_line.size());
  std::string line;
  std::getline(head >> message.method >> message.path, line);
  while (std::getline(head >> std::ws, line, '\r')) {
    auto name = line.substr(0, line.find(':'));
    for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
    message.headers[name] = line.substr(name.size() + 2);
  }
  while (bytes.size() < std::stoul('0' + message.header("content-length"))) {
    if (!read_more()) return std::nullopt;
  }
  message.body = std::move(bytes);
  return message;
}

std::string with_body(const std::string& head, const std::string& body) {
  return head + "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

}  // namespace

std::string Request::header(const std::string& name) const {
  return headers.contains(name) ? headers.at(name) : "";
}

HttpServer::HttpServer(Handler handler) : handler_(std::move(handler)) {
  acceptor_ = std::thread([this] {
    while (auto accepted = listener_.accept()) {
      threads_.emplace_back(&HttpServer::serve, this,
                            std::cref(clients_.emplace_back(std::move(*accepted))));
    }
  });
}

HttpServer::~HttpServer() {
  listener_.shut_down();
  acceptor_.join();
  for (const auto& client : clients_) client.shut_down();
}

std::string HttpServer::url() const {
  return "http://127.0.0.1:" + std::to_string(listener_.port());
}

std::vector<Request> HttpServer::requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

void HttpServer::serve(const rig::Socket& client) {
  while (const auto request = read_message(client)) {
    {
      const std::lock_guard lock(mutex_);
      requests_.push_back(*request);
    }
    const auto response = handler_(*request);
    if (!response) continue;
    client.send(
        with_body("HTTP/1.1 " + std::to_string(response->status) + " \r\n" + response->headers,
                  response->body));
  }
}

Response exchange(std::uint16_t port, const Request& request) {
  std::ostringstream head;
  head << request.method << ' ' << request.path << " HTTP/1.1\r\n";
  head << "Host: 127.0.0.1:" << port << "\r\n";
  for (const auto& [name, value] : request.headers) head << name << ": " << value << "\r\n";

  const auto server = rig::Socket::connect(port);
  const bool sent = server && server->send(with_body(head.str(), request.body));
  const auto response = sent ? read_message(*server) : std::nullopt;
  if (!response) throw std::runtime_error("no answer from port " + std::to_string(port));
  return {std::stoi(response->path), response->body};
}

}  // namespace ferry::sqs::test
