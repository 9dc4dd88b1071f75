#include <csignal>
#include <utility>

#include <ferry/app.hpp>
#include <ferry/listener.hpp>

#include "commands.hpp"
#include "target.hpp"
#include "values.hpp"
#include "work/command_handler.hpp"
#include "work/http_handler.hpp"

namespace ferry::cli {
namespace {

constexpr Duration default_http_timeout = std::chrono::seconds(30);

struct WorkRequest {
  Target target{};
  std::vector<std::string> command{};
  std::optional<Endpoint> http{};
  std::optional<ListenerOptions> listen{};
  Duration kill_after = std::chrono::seconds(2);  ///< From SIGTERM to SIGKILL.
  int burst = 1;
  Duration breaker_pause = CircuitBreaker().pause;

  [[nodiscard]] ConsumerOptions consumer() const {
    auto options = target.consumer;
    if (http && !options.timeout) options.timeout = default_http_timeout;
    if (options.rate_limit) options.rate_limit->burst = burst;
    if (options.circuit_breaker) options.circuit_breaker->pause = breaker_pause;
    return options;
  }
};

/// `make` is given the app, and returns a pointer to the handler.
int consume(const WorkRequest& request, const auto& make) {
  decltype(make(std::declval<App&>())) handler;  // It must outlive the app.
  auto options = request.target.settings();
  if (request.listen) options.hooks = request.listen->metrics.hooks();
  App app(request.target.broker(), options);
  handler = make(app);
  app.consume({
      .queue = request.target.queue,
      .options = request.consumer(),
      .handlers = {{.run = [&](const Message& message) { return handler->handle(message); }}},
  });
  std::optional<Listener> listener;
  if (request.listen) {
    listener.emplace(app, *request.listen);
    Logger(options.log)
        .info("listening", {{"host", request.listen->host}, {"port", listener->port()}});
  }
  const int code = app.run();
  return code == exit_code::clean ? handler->exit_code() : code;
}

int work(const WorkRequest& request) {
  if (request.command.empty() != request.http.has_value()) {
    throw ConfigError(request.http ? "give --http or a command, not both"
                                   : "nothing to run: add -- COMMAND..., or --http URL");
  }
  const auto drain_timeout = request.target.options.drain_timeout;
  if (request.http) {
    return consume(request, [&](App&) {
      return std::make_unique<HttpHandler>(*request.http,
                                           DrainPatience(drain_timeout, request.kill_after));
    });
  }
  std::signal(SIGCHLD, SIG_DFL);  // If our parent left it ignored, exit codes would be discarded.
  return consume(request, [&](App& app) {
    return std::make_unique<CommandHandler>(
        CommandHandler::Settings{.command = Command::find(request.command),
                                 .kill_after = request.kill_after,
                                 .drain_timeout = drain_timeout,
                                 .give_up = [&app] { app.drain(); }});
  });
}

ListenerOptions parse_address(std::string_view text) {
  ListenerOptions address;
  if (const auto colon = text.rfind(':'); colon != std::string_view::npos) {
    const bool bracketed = text.starts_with('[') && text[colon - 1] == ']';
    address.host = bracketed ? text.substr(1, colon - 2) : text.substr(0, colon);
    if (address.host.empty()) throw ConfigError("give a host, such as 0.0.0.0 for every network");
    text.remove_prefix(colon + 1);
  }
  address.port = text == "0" ? 0 : parse_positive<std::uint16_t>(text);
  return address;
}

void add_protection_flags(Verb command, WorkRequest& request) {
  auto& consumer = request.target.consumer;
  const auto rate = command.flag("--rate", "RATE", "Start no more attempts than 50/s, 10/m or such",
                                 into(consumer.rate_limit, parse_rate));
  command
      .flag("--burst", "N", "How many may start at once after a lull (default: 1)",
            into(request.burst, parse_positive<int>))
      .needs(rate);
  const auto breaker = command.flag(
      "--breaker", "N",
      "After this many failures in a row, pause, and spend no attempts until a message succeeds",
      into(consumer.circuit_breaker,
           [](const auto& text) { return CircuitBreaker{.failures = parse_positive<int>(text)}; }));
  command
      .flag("--breaker-pause", "DURATION", "The wait before each trial (default: 30s)",
            into(request.breaker_pause, parse_period))
      .needs(breaker);
}

}  // namespace

void add_work(Verb tool, std::vector<std::string> words) {
  const auto command = tool.verb("work", "Give each message to a command or an HTTP service");
  auto& request = command.keep<WorkRequest>();
  request.command = std::move(words);
  auto& target = request.target;
  target.add_queue(command);
  command.flag("--http", "URL", "Post each message here, in place of a command",
               into(request.http, Endpoint::parse));
  target.add_consumer_flags(command);
  command.flag("--concurrency", "N", "The most messages at work at once (default: 1)",
               into(target.consumer.concurrency, parse_positive<int>));
  command.flag("--prefetch", "N", "The most messages held (default: twice that, at least 16)",
               into(target.consumer.prefetch, parse_positive<int>));
  command.flag(
      "--timeout", "DURATION",
      "Then kill a command and its children, or give up a request (--http: 30s by default)",
      into(target.consumer.timeout, parse_duration));
  command.flag("--kill-after", "DURATION", "The wait from SIGTERM to SIGKILL (default: 2s)",
               into(request.kill_after, parse_duration));
  command.flag("--drain-timeout", "DURATION",
               "Exit within this of SIGTERM or Ctrl-C (default: 25s)",
               into(target.options.drain_timeout, parse_duration));
  command.flag("--exit-when-idle", "DURATION", "Exit after this long with nothing to do",
               into(target.options.exit_when_idle, parse_duration));
  command.flag("--listen", "[HOST:]PORT",
               "Serve /healthz, /readyz and /metrics (default host: 127.0.0.1)",
               into(request.listen, parse_address));
  add_protection_flags(command, request);
  const auto keys = target.add_opening_flags(command);
  command
      .toggle("--accept-plaintext", "Take messages that are not sealed too, during a rollout",
              target.accept_plaintext)
      .needs(keys);
  target.add_body_limit(command);
  command.footer(R"(The command follows --, and runs with no shell. It gets the body on standard
input, and FERRY_ID, FERRY_TYPE, FERRY_KEY, FERRY_ATTEMPT, FERRY_QUEUE,
FERRY_HEADERS (JSON) and any TRACEPARENT in its environment. Exit 0 acks, 65
dead-letters, and anything else retries. The end of its standard error becomes
the error text.

A service gets the same in headers, such as Ferry-Id. 2xx acks. 408, 429, 500,
503 and no answer retry, after any Retry-After. Anything else dead-letters.

Examples:
  ferry work orders --concurrency 4 --timeout 30s -- ./charge.py --live
  ferry work orders --http http://localhost:8080/orders --rate 50/s --breaker 5
  ferry work events --topic --group audit -- tee -a audit.log)");
  command.action([&request] { return work(request); });
}

}  // namespace ferry::cli
