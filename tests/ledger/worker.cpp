// ledger_worker URL QUEUE LEDGER_FILE CREDIT_FILE CONCURRENCY PREFETCH ORDERING RETRY_DELAY_MS
//
// PREFETCH and ORDERING are numbers, or empty for the default.

#include <cstdio>
#include <thread>

#include <ferry/app.hpp>

#include "ledger/protocol.hpp"

namespace ferry::ledger {
namespace {

using namespace std::chrono_literals;

Entry::Result result_for(const Message& message) {
  if (message.body() != body_for(message.envelope())) return Entry::Result::damaged;
  const bool fails =
      message.type() == fails_always || (message.type() == fails_once && message.attempt() == 1);
  return fails ? Entry::Result::failed : Entry::Result::handled;
}

Outcome handle(const Message& message, const rig::Descriptor& ledger, const Credit& credit) {
  // Slowed and not stopped, so that a fault still meets traffic.
  for (int pause = 0; pause < 20 && !credit.spend(); ++pause) std::this_thread::sleep_for(5ms);

  const Entry entry{.time = std::chrono::steady_clock::now().time_since_epoch().count(),
                    .number = std::stoi(message.id()),
                    .result = result_for(message)};
  rig::checked(::write(ledger.get(), &entry, sizeof entry), "write");
  return entry.result == Entry::Result::failed ? Outcome::retry({}, "planned") : Outcome::ack();
}

int work(const std::vector<std::string>& arguments) {
  const rig::Descriptor ledger{
      rig::checked(::open(arguments.at(2).c_str(), O_WRONLY | O_APPEND), "open")};
  const Credit credit{arguments.at(3)};

  ConsumerOptions options{
      .concurrency = std::stoi(arguments.at(4)),
      .retry = Retry{.delay = Duration(std::stoi(arguments.at(7))), .backoff = Backoff::fixed}};
  if (!arguments.at(5).empty()) options.prefetch = std::stoi(arguments.at(5));
  if (!arguments.at(6).empty()) options.ordering = Ordering{std::stoi(arguments.at(6))};

  App app{arguments.at(0), {.connect_timeout = 60s}};
  app.consume({.queue = arguments.at(1),
               .options = options,
               .handlers = {{.run = [&](const Message& message) {
                 return handle(message, ledger, credit);
               }}}});
  return app.run();
}

}  // namespace
}  // namespace ferry::ledger

int main(int argc, char** argv) {
  try {
    return ferry::ledger::work({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ledger_worker: %s\n", error.what());
    return ferry::exit_code::defect;
  }
}
