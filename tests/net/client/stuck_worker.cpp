// stuck_worker URL QUEUE ATTEMPT
//
// Fails each message until that attempt. Then it prints the message's id and waits to be killed.

#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include <ferry/app.hpp>

int main(int argc, char** argv) {
  using namespace std::chrono_literals;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const auto handle = [&](const ferry::Message& message) {
    // Long enough to be stored, and the attempt with it.
    if (message.attempt() < std::stoi(arguments.at(2))) return ferry::Outcome::retry(1100ms);
    std::fprintf(stderr, "stuck in %s.\n", message.id().c_str());
    std::this_thread::sleep_for(5min);
    return ferry::Outcome::release();
  };
  ferry::App app{arguments.at(0), {.connect_timeout = 60s}};
  app.consume({.queue = arguments.at(1), .handlers = {{.run = handle}}});
  return app.run();
}
