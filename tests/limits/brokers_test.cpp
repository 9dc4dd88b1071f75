#include <ferry/app.hpp>
#include <ferry/connection.hpp>

#include "drivers/sqs/loop.hpp"
#include "limits/capped.hpp"
#include "limits/endless_server.hpp"
#include "rig/broker.hpp"
#include "rig/scratch.hpp"

namespace ferry::test {
namespace {

using namespace std::string_literals;

Options silent() {
  return {.log = {.level = LogLevel::off}};
}

TEST(BrokerLimits, AnEndlessAnswerFromSqs) {
  const auto ask = [] {
    const EndlessServer server("HTTP/1.1 200 OK\r\n\r\n", "[");
    sqs::Loop loop;
    return loop
        .await<sqs::HttpResponse>([&](auto respond) {
          loop.send({.url = server.url(), .timeout = std::chrono::minutes(1), .direct = true},
                    std::move(respond));
        })
        .value()
        .error;
  };
  expect_capped(ask, "the answer is longer than the limit of 1048576 bytes");
}

TEST(BrokerLimits, AnAmqpFrameThatClaimsGibibytes) {
  const auto log_in = [] {
    const EndlessServer server("\x01\0\0\xFF\xFF\xFF\xF0"s, "x");
    connect("amqp://127.0.0.1:" + std::to_string(server.port()), silent());
    return "connected";
  };
  expect_capped(log_in, "a frame is larger than the limit of 1048576 bytes");
}

TEST(BrokerLimits, HeadersPastAnAmqpFrame) {
  const auto broker = rig::require_broker("rabbitmq");
  const auto publish = [&] {
    auto options = silent();
    options.limits.header_bytes = mebibyte;
    const Envelope message{.headers = {{"h", std::string(mebibyte / 8, 'v')}}};
    return connect(broker.url(), options).publish({rig::unique_name("limits"), message}).id;
  };
  expect_capped(publish, "was not published: its headers are larger than a frame's 131052 bytes");
}

TEST(BrokerLimits, RepliesThatANatsCallerDoesNotRead) {
  const auto broker = rig::require_broker("nats");
  const auto flood = [&] {
    const auto queue = rig::unique_name(reply_queue_prefix);
    App caller(broker.url(), silent());
    const auto consumer =
        caller.consume({.queue = queue,
                        .options = {.dead_letters = DeadLetters::off()},
                        .handlers = {{.run = [](const Message&) { return Outcome::ack(); }}}});
    caller.start();
    consumer.pause();
    const auto replier = connect(broker.url(), silent());
    for (int sent = 0; sent < 1000; ++sent) {
      replier.publish({queue, {.body = std::string(1'000'000, 'x')}});
    }
    return "all were taken";
  };
  expect_capped(flood, "the reply queue is full, at 65536 replies or 256 MiB", 512 * mebibyte);
}

}  // namespace
}  // namespace ferry::test
