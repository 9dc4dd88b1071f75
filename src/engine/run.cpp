// What it means to own the process: signals in, an exit code out.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <stop_token>
#include <thread>

#include <ferry/app.hpp>

#include "engine/service.hpp"
#include "engine/signals.hpp"
#include "policy/copies.hpp"
#include "policy/verdict.hpp"

namespace ferry::engine {
namespace {

/// How long past the drain's deadline a stuck driver, callback or log is waited for.
constexpr std::chrono::milliseconds exit_grace{500};

/// For a thread that must go on even if the log is blocked, as by a pipe that nobody reads.
void log_aside(const Logger& logger, LogLevel level, const char* text) {
  std::packaged_task<void()> write([=] { logger.write(level, text, {}); });
  const auto written = write.get_future();
  std::thread(std::move(write)).detach();
  written.wait_for(exit_grace);
}

[[noreturn]] void abandon(const Logger& logger, const char* why) {
  log_aside(logger, LogLevel::error, why);
  // A stuck handler may hold the stream's lock, and then its buffer is not worth waiting for.
  if (::ftrylockfile(stdout) == 0) std::fflush(stdout);
  std::_Exit(exit_code::abandoned);
}

void watch(Signals& signals, Service& service) {
  if (signals.wait() == Signals::Event::cancelled) return;
  const Logger& logger = service.session()->logger();
  service.drain();
  log_aside(logger, LogLevel::info, "draining; a second signal exits at once");
  const Signals::Event event = signals.wait(*service.drain_deadline() + exit_grace);
  if (event == Signals::Event::signal) abandon(logger, "exiting on a second signal");
  if (event == Signals::Event::timed_out) abandon(logger, "the drain overran its deadline");
}

/// For use in a `catch`.
int report_failure(const Logger& logger) {
  const LogField error{"error", policy::text_of(std::current_exception())};
  try {
    throw;
  } catch (const ConfigError&) {
    logger.error("bad configuration", {error});
    return exit_code::configuration;
  } catch (const BrokerError&) {
    logger.error("the broker is unreachable", {error});
    return exit_code::unreachable;
  } catch (...) {
    logger.error("unexpected failure", {error});
    return exit_code::defect;
  }
}

int serve(Service& service) {
  try {
    service.start();
    service.await_end();
    return exit_code::clean;
  } catch (...) {
    if (service.drain_deadline()) return exit_code::clean;  // A drain cut the start short.
    return report_failure(service.session()->logger());
  }
}

int drain(Service& service) {
  const Logger& logger = service.session()->logger();
  const auto drained = service.drain();
  if (drained.wait_until(*service.drain_deadline() + exit_grace) != std::future_status::ready) {
    abandon(logger, "the drain overran its deadline");
  }
  const DrainReport& report = drained.get();
  for (const auto& [queue, id] : report.still_running) {
    logger.error("a handler was still running at the deadline",
                 {{"queue", queue}, {"id", policy::bounded_error(id)}});
  }
  if (!report.clean()) {
    logger.error(
        "the drain left work undone",
        {{"unsettled", report.unsettled}, {"unconfirmed_publishes", report.unconfirmed_publishes}});
  }

  const auto consumers = service.status();
  if (std::ranges::any_of(consumers, [](const auto& consumer) { return consumer.running > 0; })) {
    abandon(logger, "exiting with handlers still running");
  }
  if (!service.await_callbacks(exit_grace)) {
    abandon(logger, "exiting with a publish callback still running");
  }
  if (std::ranges::count(consumers, ConsumerState::failed, &ConsumerStatus::state) > 0) {
    return exit_code::unreachable;
  }
  return report.clean() ? exit_code::clean : exit_code::abandoned;
}

}  // namespace

int run(Service& service) {
  try {
    Signals signals;
    const std::jthread watcher([&](const std::stop_token& returning) {
      const std::stop_callback cancel(returning, [&] { signals.cancel(); });
      watch(signals, service);
    });
    const int served = serve(service);
    const int drained = drain(service);
    return served != exit_code::clean ? served : drained;
  } catch (...) {
    return report_failure(service.session()->logger());
  }
}

}  // namespace ferry::engine
