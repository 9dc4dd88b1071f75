// kafka_worker URL TOPIC: prints each record's id, and does what its type says. It has two seconds
// to drain.

#include <csignal>
#include <cstdio>
#include <thread>

#include <ferry/app.hpp>

using namespace std::chrono_literals;

namespace {

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

ferry::Outcome handle(const ferry::Message& message, const ferry::App& app) {
  say(message.id());
  if (message.type() == "freeze") std::raise(SIGSTOP);
  if (message.type().ends_with("at-drain")) {
    while (!message.draining()) std::this_thread::sleep_for(5ms);
  }
  if (message.type() == "publish-at-drain") app.connection().publish_async({message.queue()});
  return ferry::Outcome::ack();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return ferry::exit_code::configuration;
  ferry::App app{argv[1], {.drain_timeout = 2s, .connect_timeout = 60s}};
  const auto run = [&](const ferry::Message& message) { return handle(message, app); };
  app.consume({.queue = argv[2], .handlers = {{.run = run}}});
  say("starting");
  return app.run();
}
