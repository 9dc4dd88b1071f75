// Every command's flags. CLI11 is slow to compile, so no other file includes it.

#include "arguments.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "commands.hpp"
#include "streams.hpp"
#include "values.hpp"

namespace ferry::cli {
namespace {

using Setter = std::function<void(const std::string&)>;

/// Adds a flag or an argument. If `set` throws, the error is given the flag's name.
CLI::Option* add(CLI::App& command, const std::string& name, const std::string& kind,
                 const std::string& help, Setter set) {
  auto set_each = [name, set = std::move(set)](const CLI::results_t& values) {
    try {
      std::ranges::for_each(values, set);
    } catch (const ConfigError& error) {
      throw ConfigError(name + ": " + error.what());
    }
    return true;
  };
  return command.add_option(name, std::move(set_each), help)->type_name(kind);
}

template <class Value, class Parse = std::identity>
Setter into(Value& value, Parse parse = {}) {
  return [&value, parse](const std::string& text) { value = parse(text); };
}

/// Adds a command that acts on a queue.
CLI::App& add_command(CLI::App& parent, const std::string& name, const std::string& help,
                      Target& target) {
  auto& command = *parent.add_subcommand(name, help);
  add(command, "QUEUE", "", "The queue's name", into(target.queue, parse_name))->required();
  add(command, "--url", "URL", "The broker (default: FERRY_URL, else sqlite:ferry.db)",
      into(target.url));
  add(command, "--header-prefix", "TEXT", "Starts Ferry's own headers (default: x-ferry-)",
      into(target.options.header_prefix, parse_name));
  return command;
}

/// Adds the flags that say where a queue's dead letters are.
void add_group_flags(CLI::App& command, ConsumerOptions& consumer) {
  add(command, "--group", "NAME", "The consumer group, on brokers that have them",
      into(consumer.group, parse_name));
  add(command, "--dead-letter-queue", "NAME", "Holds the dead letters (default: such as QUEUE.dlq)",
      [&](const std::string& name) { consumer.dead_letters = DeadLetters::to(parse_name(name)); });
}

/// Adds the flags that decide what a broker must have ready for a consumer.
void add_consumer_flags(CLI::App& command, ConsumerOptions& consumer) {
  add_group_flags(command, consumer);
  if (!consumer.retry) consumer.retry.emplace();
  add(command, "--ordering", "none|key|partition", "What runs in order (default: the broker's own)",
      into(consumer.ordering, parse_ordering));
  add(command, "--attempts", "N", "Runs before a message is dead-lettered (default: 3)",
      into(consumer.retry->attempts, parse_positive<int>));
  add(command, "--retry-delay", "DURATION", "The wait before the second attempt (default: 1s)",
      into(consumer.retry->delay, parse_duration));
  add(command, "--backoff", "fixed|exponential", "How later waits grow (default: exponential)",
      into(consumer.retry->backoff, parse_backoff));
}

void add_body_limit(CLI::App& command, Limits& limits) {
  add(command, "--max-body-bytes", "N", "The largest body (default: 16777216)",
      into(limits.body_bytes, parse_positive<std::size_t>));
}

CLI::App& add_declare(CLI::App& tool, Target& target) {
  auto& command =
      add_command(tool, "declare", "Create a queue and all that consuming it needs", target);
  add_consumer_flags(command, target.consumer);
  command.footer("Give it the same flags as the workers. What exists already is left as it is.");
  return command;
}

CLI::App& add_publish(CLI::App& tool, Target& target, PublishRequest& request) {
  auto& command =
      add_command(tool, "publish", "Publish one message, or each line of a file", target);
  auto& message = request.common.message;
  auto* body = add(command, "BODY", "", "The body (default: standard input)", into(request.body));
  auto* type = add(command, "--type", "TEXT", "The type", into(message.type));
  auto* key = add(command, "--key", "TEXT", "The ordering key", into(message.key));
  auto* id = add(command, "--id", "TEXT", "The id (default: random)", into(message.id, parse_name));
  add(command, "--header", "NAME=VALUE", "A header; may be repeated", [&](const std::string& text) {
    auto header = parse_header(text);
    message.headers.add(std::move(header.name), std::move(header.value));
  })->take_all();
  add(command, "--content-type", "TEXT", "The content type (with --file: application/json)",
      into(message.content_type));
  add(command, "--delay", "DURATION", "No consumer gets the message sooner",
      into(request.common.delay, parse_duration));
  add_body_limit(command, target.options.limits);

  auto* file = add(command, "--file", "FILE|-", "Publish each line of this JSON Lines file",
                   into(request.file, parse_name));
  file->excludes(body)->excludes(id);
  add(command, "--id-field", "FIELD", "Holds each line's id", into(request.id_field, parse_name))
      ->needs(file);
  add(command, "--key-field", "FIELD", "Holds each line's key", into(request.key_field, parse_name))
      ->needs(file)
      ->excludes(key);
  add(command, "--type-field", "FIELD", "Holds each line's type",
      into(request.type_field, parse_name))
      ->needs(file)
      ->excludes(type);
  add(command, "--from-line", "N", "Skip the lines before this one",
      into(request.from_line, parse_positive<std::uint64_t>))
      ->needs(file);
  command.footer(R"(Examples:
  ferry publish orders '{"id": "o-1"}' --type order.placed --delay 5s
  ferry publish orders --file orders.jsonl --id-field id --key-field customer.id)");
  return command;
}

CLI::App& add_work(CLI::App& tool, Target& target, WorkRequest& request) {
  auto& command = add_command(
      tool, "work", "Run a command for each message: ferry work QUEUE -- COMMAND...", target);
  auto& consumer = target.consumer;
  add_consumer_flags(command, consumer);
  add(command, "--concurrency", "N", "The most commands running at once (default: 1)",
      into(consumer.concurrency, parse_positive<int>));
  add(command, "--prefetch", "N", "The most messages held (default: twice that, at least 16)",
      into(consumer.prefetch, parse_positive<int>));
  add(command, "--timeout", "DURATION", "Send SIGTERM to a command that has run this long",
      into(consumer.timeout, parse_duration));
  add(command, "--kill-after", "DURATION", "The wait from SIGTERM to SIGKILL (default: 2s)",
      into(request.kill_after, parse_duration));
  add(command, "--drain-timeout", "DURATION",
      "Exit within this of SIGTERM or Ctrl-C (default: 25s)",
      into(target.options.drain_timeout, parse_duration));
  add(command, "--exit-when-idle", "DURATION", "Exit after this long with nothing to do",
      into(target.options.exit_when_idle, parse_duration));
  add_body_limit(command, target.options.limits);
  command.footer(R"(COMMAND runs with no shell. It gets the body on standard input, and FERRY_ID,
FERRY_TYPE, FERRY_KEY, FERRY_ATTEMPT, FERRY_QUEUE and FERRY_HEADERS (JSON) in its
environment. Exit 0 acks, 65 dead-letters, and anything else retries. The end of
its standard error becomes the error text.

Example:
  ferry work orders --concurrency 4 --timeout 30s -- ./charge.py --live)");
  return command;
}

CLI::App& add_dlq_verb(CLI::App& dlq, const std::string& verb, const std::string& help,
                       Target& target, DlqRequest& request) {
  auto& command = add_command(dlq, verb, help, target);
  auto& filter = request.filter;
  add_group_flags(command, target.consumer);
  add(command, "--id", "TEXT", "Only those with this id", into(filter.id));
  add(command, "--reason", "TEXT", "Only those with this reason, such as max-attempts",
      into(filter.reason));
  add(command, "--type", "TEXT", "Only those of this type", into(filter.type));
  add(command, "--since", "WHEN", "Only those that failed since 2h ago, or 2025-01-31T09:00:00Z",
      into(filter.since, parse_since));
  add(command, "--limit", "N", "Stop after this many",
      into(filter.limit, parse_positive<std::uint64_t>));
  command.add_flag_callback(
      "--json", [&] { request.json = true; }, "Print a line of JSON for each, with its body");
  command.footer("QUEUE is the work queue's name, not its dead-letter queue's.");
  return command;
}

/// Takes what follows `--` out of the arguments, since CLI11 would split one such as `[a,b]`.
std::vector<std::string> take_command(std::vector<std::string>& arguments) {
  const auto mark = std::ranges::find(arguments, "--");
  if (mark == arguments.end() || arguments.front() != "work") return {};
  std::vector<std::string> command(mark + 1, arguments.end());
  arguments.erase(mark, arguments.end());
  return command;
}

/// The innermost command that the arguments named, and the words that name it.
std::pair<const CLI::App*, std::string> chosen(const CLI::App& tool) {
  const auto* command = &tool;
  auto words = tool.get_name();
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
    words += ' ' + command->get_name();
  }
  return {command, words};
}

[[noreturn]] void refuse(const CLI::App& tool, const std::string& mistake) {
  throw ConfigError(mistake + " (see " + chosen(tool).second + " --help)");
}

/// Shows no value, which might be a body or a URL with a password.
void refuse_extra_arguments(const CLI::App& tool) {
  for (const auto& extra : tool.remaining(true)) {
    if (extra == "--") continue;
    if (extra.starts_with('-')) refuse(tool, "unknown flag " + extra.substr(0, extra.find('=')));
    const auto* command = chosen(tool).first;
    if (command->get_option_no_throw("QUEUE") == nullptr) refuse(tool, "unknown command");
    refuse(tool, command->get_name() == "work" ? "put -- before the command to run"
                                               : "too many arguments: quote any that has spaces");
  }
}

}  // namespace

int run_command_line(std::vector<std::string> arguments) {
  Target target;
  PublishRequest publishing;
  WorkRequest working{.command = take_command(arguments)};
  DlqRequest dead;

  CLI::App tool{"Publish and consume messages without losing any", "ferry"};
  tool.allow_extras()->require_subcommand(0, 1);
  tool.get_formatter()->column_width(34);
  tool.set_version_flag("--version", "ferry " FERRY_VERSION);

  std::map<const CLI::App*, std::function<int()>> commands;
  commands[&add_declare(tool, target)] = [&] { return declare(target); };
  commands[&add_publish(tool, target, publishing)] = [&] { return publish(target, publishing); };
  commands[&add_work(tool, target, working)] = [&] { return work(target, working); };
  auto& dlq = *tool.add_subcommand("dlq", "Look at a queue's dead letters");
  commands[&add_dlq_verb(dlq, "list", "List dead letters, and leave them in place", target, dead)] =
      [&] { return dlq_list(target, dead); };
  tool.footer("A DURATION is a number and a unit: 500ms, 5s, 2m, 1h or 7d.");

  try {
    std::ranges::reverse(arguments);  // As CLI11 wants them.
    tool.parse(arguments);
  } catch (const CLI::Success& help_or_version) {
    return tool.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    refuse(tool, error.what());
  } catch (const ConfigError& error) {
    refuse(tool, error.what());
  }
  refuse_extra_arguments(tool);

  const auto command = commands.find(chosen(tool).first);
  if (command != commands.end()) return command->second();
  print_to_stderr(tool.help());
  return exit_code::configuration;
}

}  // namespace ferry::cli
