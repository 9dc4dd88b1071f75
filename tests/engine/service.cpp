// A service for process_test.cpp, which does what its argument names.

#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <thread>

#include <ferry/app.hpp>
#include <ferry/testing/harness.hpp>

namespace {

using namespace std::chrono_literals;

ferry::Outcome handle(const std::string& mode, const ferry::Message& message) {
  message.log(ferry::LogLevel::info, "working", {{"step", 1}});
  if (mode == "flaky" && message.attempt() == 1)
    return ferry::Outcome::retry(1200ms, "line\nbreak");
  if (mode == "flaky") return ferry::Outcome::reject("enough");
  if (mode == "blocked-log") ::flockfile(stderr);
  std::puts("handling");
  std::fflush(stdout);
  const auto done = [&] {
    if (mode == "finishes" || mode == "loses-ack") return message.draining();
    return mode == "stops" && message.stop_token().stop_requested();
  };
  while (!done()) std::this_thread::sleep_for(1ms);
  if (mode == "stops") throw std::runtime_error("stopped");
  return ferry::Outcome::ack();
}

ferry::Broker broker_for(const std::string& mode) {
  if (mode == "unreachable" || mode == "loses-ack") {
    using ferry::testing::Operation;
    const ferry::testing::Harness harness;
    harness.fail(mode == "unreachable" ? Operation::connect : Operation::ack);
    return harness.broker();
  }
  if (mode == "defect") {
    return ferry::Broker(
        []() -> std::shared_ptr<ferry::Driver> { throw std::logic_error("oops"); });
  }
  return ferry::env_url();
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::string mode = arguments[1];
  ferry::Options options;
  if (mode == "stuck" || mode == "stops" || mode == "blocked-log") options.drain_timeout = 200ms;
  if (mode == "stuck-for-long") options.drain_timeout = 1h;
  if (mode == "flaky") options.exit_when_idle = 300ms;

  ferry::App app{broker_for(mode), options};
  app.consume({.queue = "q",
               .handlers = {{.run = [&](const auto& message) { return handle(mode, message); }}}});
  if (mode != "empty" && mode != "unreachable" && mode != "defect") {
    app.connection().publish({"q", {.id = "m-1", .type = "order", .body = "secret payload"}});
  }
  const int code = app.run();
  std::puts("run returned");
  return code;
}
