#include "rig/proxy.hpp"

#include <atomic>
#include <stdexcept>

namespace ferry::rig {
namespace {

std::size_t position_of_port(const std::string& url) {
  for (const std::string_view host : {"127.0.0.1:", "localhost:"}) {
    if (const auto at = url.rfind(host); at != std::string::npos) return at + host.size();
  }
  throw std::invalid_argument{"a proxy needs a URL with 127.0.0.1:PORT or localhost:PORT"};
}

}  // namespace

struct Proxy::Link {
  Link(Socket from, Socket to) : client{std::move(from)}, server{std::move(to)} {}

  Socket client;
  Socket server;
  bool is_cut = false;
  std::atomic<int> open_directions = 2;
  std::jthread requests;
  std::jthread replies;
};

Proxy::Proxy(std::string server_url) : url_{std::move(server_url)} {
  const auto at = position_of_port(url_);
  std::size_t digits = 0;
  server_port_ = static_cast<std::uint16_t>(std::stoi(url_.substr(at), &digits));
  url_.replace(at, digits, std::to_string(port()));
  acceptor_ = std::thread{[this] { accept_clients(); }};
}

Proxy::~Proxy() {
  listener_.shut_down();
  acceptor_.join();
  cut();
}

std::size_t Proxy::connections() const {
  const std::lock_guard lock{mutex_};
  return connections_;
}

void Proxy::cut() {
  std::list<Link> closing;  // joins their threads, once the lock is released
  const std::lock_guard lock{mutex_};
  closing.swap(links_);
  for (auto& link : closing) {
    link.is_cut = true;
    link.client.shut_down();
    link.server.shut_down();
  }
  changed_.notify_all();
}

void Proxy::set(Fault fault) {
  const std::lock_guard lock{mutex_};
  fault_ = fault;
  changed_.notify_all();
}

void Proxy::accept_clients() {
  while (auto client = listener_.accept()) {
    const std::lock_guard lock{mutex_};
    ++connections_;
    links_.remove_if([](const Link& link) { return link.open_directions == 0; });
    if (fault_ == Fault::refuse) continue;
    auto server = Socket::connect(server_port_);
    if (!server) continue;
    auto& link = links_.emplace_back(std::move(*client), std::move(*server));
    link.requests = std::jthread{[this, &link] { forward(link, link.client, link.server); }};
    link.replies = std::jthread{[this, &link] { forward(link, link.server, link.client); }};
  }
}

void Proxy::forward(Link& link, const Socket& from, const Socket& to) {
  while (true) {
    const std::string bytes = from.receive();
    {
      std::unique_lock lock{mutex_};
      changed_.wait(lock, [&] { return fault_ != Fault::stall || link.is_cut; });
      if (bytes.empty() || link.is_cut) break;
      if (fault_ == Fault::drop_replies && &from == &link.server) continue;
    }
    to.send(bytes);  // if this fails, the other direction sees the end of the stream
  }
  to.finish_sending();
  --link.open_directions;
}

}  // namespace ferry::rig
