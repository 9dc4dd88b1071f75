#include <ferry/app.hpp>

#include "commands.hpp"
#include "streams.hpp"
#include "target.hpp"

namespace ferry::cli {

void add_declare(Verb tool) {
  const auto command = tool.verb("declare", "Create a queue and all that consuming it needs");
  auto& target = command.keep<Target>();
  target.add_queue(command);
  target.add_consumer_flags(command);
  command.footer(R"(Give it the same flags as the workers. What exists already is left as it is.

Examples:
  ferry declare orders --attempts 5 --retry-delay 10s
  ferry declare events --topic --group audit)");
  command.action([&target] {
    target.connect().declare(target.queue, target.consumer);
    print("declared " + target.label() + '\n');
    return exit_code::clean;
  });
}

}  // namespace ferry::cli
