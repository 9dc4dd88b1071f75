#include "drivers/nats/puller.hpp"

#include <utility>

namespace ferry::nats {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr auto heartbeat = 1s;
constexpr int max_silent_beats = 5;
/// Long, as a request that expires just as a message is redelivered delays it by an ack wait.
constexpr auto expiry = 24h;

std::string request_for(std::size_t messages) {
  return R"({"batch":)" + std::to_string(messages) + R"(,"expires":)" +
         std::to_string(nanoseconds(expiry).count()) + R"(,"idle_heartbeat":)" +
         std::to_string(nanoseconds(heartbeat).count()) + '}';
}

}  // namespace

Puller::Puller(Client& client, Stream stream, std::size_t window, OnMessage on_message,
               net::OnFault on_trouble)
    : client_(client),
      stream_(std::move(stream)),
      window_(window),
      on_message_(std::move(on_message)),
      on_trouble_(std::move(on_trouble)),
      watchdog_(client.loop()),
      tidy_(client.loop()) {
  tidy_.open();
}

void Puller::pull(std::size_t room) {
  if (stopping_ || room <= requested_) return;
  // The server bounds how many requests may wait, so no worker leaves it many small ones.
  const auto more = room - requested_;
  if (requested_ > 0 && more < window_ / 4) return;
  if (inbox_ == 0) {
    inbox_ = client_.open_inbox(*this);
    watch();
  }
  requested_ = room;
  client_.send(
      {.subject = consumer_api("MSG.NEXT", stream_), .body = request_for(more), .inbox = inbox_});
}

void Puller::stop() {
  if (inbox_ == 0 || std::exchange(stopping_, true)) return;
  watchdog_.cancel();
  tidy_.shut({});
  close_when_quiet();
}

// A message that the server is sending as its inbox closes would be stuck for an ack wait.
void Puller::close_when_quiet() {
  if (requested_ == 0) return close();
  client_.request({.subject = consumer_api("INFO", stream_)},
                  [this, inbox = inbox_, before = requested_](const Answer&) {
                    if (inbox_ != inbox) return tidy_.open();
                    if (requested_ < before) return close_when_quiet();
                    close();
                  });
}

void Puller::close() {
  client_.close_inbox(inbox_);
  // Asking about the consumer makes the server drop the void requests.
  client_.request({.subject = consumer_api("INFO", stream_)},
                  [this](const Answer&) { tidy_.open(); });
}

void Puller::on_message(Received message) {
  silent_beats_ = 0;
  if (const auto origin = Origin::of(message.reply)) {
    failing_ = quiet_ = false;
    if (requested_ > 0) --requested_;
    return on_message_(std::move(message), *origin);
  }
  const auto status = status_of(message.headers);
  if (stopping_) return;
  if (status.starts_with("408")) return stop();
  if (!status.starts_with("100")) {
    return give_up("JetStream ended a pull from " + stream_.name + ": " + printable(status));
  }
  failing_ = false;
}

void Puller::give_up(const std::string& cause) {
  failing_ = true;
  stop();
  on_trouble_({cause});
}

void Puller::on_closed() {
  watchdog_.cancel();
  prod_.doubt();
  inbox_ = 0;
  stopping_ = false;
  requested_ = 0;
  silent_beats_ = 0;
}

void Puller::watch() {
  watchdog_.start(heartbeat, [this] {
    if (std::exchange(quiet_, true) && requested_ > 0) prod_.look();
    if (requested_ == 0 || ++silent_beats_ < max_silent_beats) return watch();
    give_up("JetStream sends no heartbeats for " + stream_.name);
  });
}

}  // namespace ferry::nats
