#include <algorithm>
#include <condition_variable>
#include <mutex>

#include <fmt/core.h>
#include <unistd.h>

#include <ferry/app.hpp>
#include <ferry/dead_letter_queue.hpp>
#include <ferry/driver.hpp>

#include "commands.hpp"
#include "interruption.hpp"
#include "json.hpp"
#include "streams.hpp"
#include "target.hpp"
#include "terminal.hpp"
#include "values.hpp"

namespace ferry::cli {
namespace {

using Count = std::optional<std::uint64_t>;

struct StatsRequest {
  Target target{};
  std::vector<std::string> queues{};
  bool json = false;
  bool watch = false;
  Duration interval = std::chrono::seconds(2);
};

std::string text_of(Count count, const char* unknown) {
  return count ? std::to_string(*count) : unknown;
}

class Stats {
 public:
  explicit Stats(const StatsRequest& request)
      : request_(request),
        driver_(request.target.broker().open()),
        connection_(request.target.connect(driver_)) {}

  [[nodiscard]] std::string read() const {
    const auto& consumer = request_.target.consumer;
    // In a log, what is ready is how far the group is behind.
    const bool lag = driver_->capabilities(request_.queues.front()).partitions;
    std::vector<std::vector<std::string>> rows{
        {"QUEUE", lag ? "LAG" : "READY", "IN FLIGHT", "DELAYED", "DEAD"}};
    std::string lines;
    for (const auto& queue : request_.queues) {
      const auto [ready, in_flight, delayed] = connection_.count(queue, consumer);
      const auto dead = count_dead(queue);
      rows.push_back({printable(queue), text_of(ready, "-"), text_of(in_flight, "-"),
                      text_of(delayed, "-"), text_of(dead, "-")});
      lines += fmt::format(
          R"({{"queue":{},"group":{},"ready":{},"in_flight":{},"delayed":{},"dead":{},"lag":{},)"
          R"("at":"{}"}})"
          "\n",
          json_string(queue), json_string(consumer.group), text_of(ready, "null"),
          text_of(in_flight, "null"), text_of(delayed, "null"), text_of(dead, "null"),
          text_of(lag ? ready : Count(), "null"), time_text(time_now()));
    }
    return request_.json ? lines : table(rows, "<>>>>");
  }

  /// Goes on through an outage, which is when it is most wanted.
  void watch() const {
    const Interruption interruption;
    const bool in_place = !request_.json && terminal_columns(STDOUT_FILENO);
    std::ptrdiff_t lines_shown = 0;
    do {
      std::string frame;
      try {
        frame = read();
      } catch (const BrokerError& error) {
        if (!in_place) report(error.what());
        if (in_place) frame = table({{printable(error.what())}}, "<");
      }
      if (!request_.json) frame.insert(0, table({{time_text(time_now())}}, "<"));
      const auto rewind = lines_shown == 0 ? "" : fmt::format("\r\x1b[{}A\x1b[J", lines_shown);
      if (in_place) lines_shown = std::ranges::count(frame, '\n');
      if (!print(rewind + frame)) return;
    } while (pause(interruption.token()));
  }

 private:
  [[nodiscard]] Count count_dead(const std::string& queue) const {
    try {
      return connection_.dead_letters(queue, request_.target.consumer).count();
    } catch (const ConfigError&) {
      return {};  // A queue that Ferry does not consume may have no dead-letter queue.
    }
  }

  [[nodiscard]] bool pause(const std::stop_token& stop) const {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, request_.interval, [] { return false; });
    return !stop.stop_requested();
  }

  const StatsRequest& request_;
  std::shared_ptr<Driver> driver_;
  Connection connection_;
};

}  // namespace

void add_stats(Verb tool) {
  const auto command = tool.verb("stats", "Count the messages of queues");
  auto& request = command.keep<StatsRequest>();
  command.flag("QUEUE", "", "The names of queues, or of topics", onto(request.queues, parse_name))
      .required()
      .repeated();
  request.target.add_broker_flags(command);
  request.target.add_group_flags(command);
  command.toggle("--json", "Print a line of JSON for each", request.json);
  const auto watch =
      command.toggle("--watch", "Count again and again, until Ctrl-C", request.watch);
  command
      .flag("--interval", "DURATION", "The wait between counts (default: 2s)",
            into(request.interval, parse_period))
      .needs(watch);
  command.footer(R"(A count that the broker does not tell is "-", or null in JSON.

Examples:
  ferry stats orders emails --watch
  ferry stats events --topic --group audit --json)");
  command.action([&request] {
    const Stats stats(request);
    if (request.watch) {
      stats.watch();
    } else {
      print(stats.read());
    }
    return exit_code::clean;
  });
}

}  // namespace ferry::cli
