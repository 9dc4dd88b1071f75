// crash_loop_worker URL QUEUE ATTEMPTS ORDERING
//
// Prints the id of each message that it handles, and dies on the one whose id is "culprit".
// ATTEMPTS and ORDERING are numbers, or empty for the default.

#include <cstdio>
#include <cstdlib>

#include <sys/prctl.h>

#include <ferry/app.hpp>

namespace ferry {
namespace {

Outcome handle(const Message& message) {
  if (message.id() == "culprit") std::abort();
  std::puts(message.id().c_str());
  return Outcome::ack();
}

int work(const std::vector<std::string>& arguments) {
  ConsumerOptions options{.concurrency = 8, .prefetch = 64};
  if (!arguments.at(2).empty()) options.retry = Retry{.attempts = std::stoi(arguments.at(2))};
  if (!arguments.at(3).empty()) options.ordering = Ordering{std::stoi(arguments.at(3))};

  App app{arguments.at(0), {.connect_timeout = std::chrono::seconds(60)}};
  app.consume({.queue = arguments.at(1), .options = options, .handlers = {{.run = handle}}});
  return app.run();
}

}  // namespace
}  // namespace ferry

int main(int argc, char** argv) {
  prctl(PR_SET_DUMPABLE, 0);  // No core file.
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  try {
    return ferry::work({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "crash_loop_worker: %s\n", error.what());
    return ferry::exit_code::defect;
  }
}
