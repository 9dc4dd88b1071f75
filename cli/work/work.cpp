#include <csignal>

#include "commands.hpp"
#include "work/command_handler.hpp"

namespace ferry::cli {

int work(const Target& target, const WorkRequest& request) {
  if (request.command.empty()) {
    throw ConfigError("nothing to run: use ferry work QUEUE -- COMMAND...");
  }
  std::signal(SIGCHLD, SIG_DFL);  // If our parent left it ignored, exit codes would be discarded.

  std::optional<CommandHandler> handler;
  App app(target.broker(), target.options);
  handler.emplace(CommandHandler::Settings{.command = Command::find(request.command),
                                           .kill_after = request.kill_after,
                                           .drain_timeout = target.options.drain_timeout,
                                           .give_up = [&] { app.drain(); }});
  app.consume({
      .queue = target.queue,
      .options = target.consumer,
      .handlers = {{.run = [&](const Message& message) { return handler->handle(message); }}},
  });
  const int code = app.run();
  return code == exit_code::clean ? handler->exit_code() : code;
}

}  // namespace ferry::cli
