// The only part of the chaos run that is built on Ferry.
//
//   chaos_service declare|count URL QUEUE ORDERING
//   chaos_service work          URL QUEUE ORDERING JOURNAL PREFETCH ACKS_EARLY
//   chaos_service produce       URL QUEUE ORDERING JOURNAL ALLOWANCE FIRST STEP KEYS FAILURES

#include <cstdio>
#include <map>
#include <thread>
#include <vector>

#include <ferry/app.hpp>

#include "journal.hpp"
#include "producer.hpp"

namespace ferry::chaos {
namespace {

using namespace std::chrono_literals;

/// Long enough to be stored in the broker. Every other failure asks for one that is not.
constexpr Duration long_delay = 1100ms;
constexpr Duration short_delay = 60ms;

Outcome handle(const Message& message, const Journal& journal) {
  if (message.type() == is_slow) std::this_thread::sleep_for(50ms);
  const bool fails =
      message.type() == fails_always || (message.type() == fails_once && message.attempt() == 1);
  Entry entry = entry_for(message.envelope(), fails ? Event::failed : Event::handled);
  entry.attempt = message.attempt();
  const bool hurries = entry.number % 2 == 1;
  entry.delay = std::chrono::nanoseconds(hurries ? short_delay : long_delay).count();
  journal.write({&entry, 1});
  if (!fails) return Outcome::ack();
  return Outcome::retry(hurries ? std::optional(short_delay) : std::nullopt, "planned");
}

int work(const std::string& url, const std::string& queue, const ConsumerOptions& options,
         const Journal& journal) {
  App app{url, {.connect_timeout = 60s}};
  app.consume({.queue = queue, .options = options, .handlers = {{.run = [&](const Message& each) {
                                                     return handle(each, journal);
                                                   }}}});
  return app.run();
}

int serve(const std::vector<std::string>& arguments) {
  const std::string& role = arguments.at(0);
  const std::string& url = arguments.at(1);
  const std::string& queue = arguments.at(2);
  const auto number = [&](std::size_t index) { return std::stoi(arguments.at(index)); };
  const std::map<std::string, Ordering> orderings{
      {"none", Ordering::none}, {"key", Ordering::key}, {"partition", Ordering::partition}};
  ConsumerOptions options{.concurrency = 8,
                          .ordering = orderings.at(arguments.at(3)),
                          .retry = Retry{.delay = long_delay, .backoff = Backoff::fixed}};

  if (role == "work") {
    options.prefetch = number(5);
    options.at_most_once = number(6) != 0;
    if (options.at_most_once) options.retry.reset();
    return work(url, queue, options, Journal{arguments.at(4)});
  }
  if (role == "produce") {
    produce({.url = url,
             .queue = queue,
             .journal = arguments.at(4),
             .allowance = arguments.at(5),
             .first = number(6),
             .step = number(7),
             .keys = number(8),
             .failures = number(9) != 0});
  } else if (role == "declare") {
    connect(url, {.connect_timeout = 60s}).declare(queue, options);
  } else {
    const QueueCounts left = connect(url, {.connect_timeout = 60s}).count(queue, options);
    const auto total = left.ready.value() + left.in_flight.value_or(0) + left.delayed.value_or(0);
    std::puts(std::to_string(total).c_str());
  }
  return exit_code::clean;
}

}  // namespace
}  // namespace ferry::chaos

int main(int argc, char** argv) {
  try {
    return ferry::chaos::serve({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "chaos_service: %s\n", error.what());
    return ferry::exit_code::defect;
  }
}
