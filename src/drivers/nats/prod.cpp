#include "drivers/nats/prod.hpp"

#include <utility>

#include <nlohmann/json.hpp>

#include "drivers/nats/jetstream.hpp"

namespace ferry::nats {

void Prod::look() {
  if (!in_doubt_ || std::exchange(under_way_, true)) return;
  client_.request({.subject = consumer_api("INFO", stream_)}, [this](const Answer& answer) {
    std::int64_t obstacles = 0;
    try {
      const auto info = nlohmann::json::parse(answer.body);
      in_doubt_ = info.at("num_ack_pending") != 0;
      if (info.at("num_pending") != 0) obstacles = info.at("num_redelivered");
    } catch (const nlohmann::json::exception&) {
      in_doubt_ = true;  // The pull notices a server that is in trouble.
    }
    wake_server(obstacles);
  });
}

// A pull that expires at once wakes the server, and takes no message.
void Prod::wake_server(std::int64_t times) {
  under_way_ = times > 0;
  if (!under_way_) return;
  client_.request(
      {.subject = consumer_api("MSG.NEXT", stream_), .body = R"({"batch":1,"expires":1})"},
      [this, times](const Answer& answer) {
        wake_server(answer.status == Answer::Status::replied ? times - 1 : 0);
      });
}

}  // namespace ferry::nats
