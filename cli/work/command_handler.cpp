#include "work/command_handler.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include <fmt/core.h>

#include <ferry/app.hpp>

#include "commands.hpp"
#include "tokens.hpp"
#include "work/drain_patience.hpp"
#include "work/environment.hpp"

namespace ferry::cli {
namespace {

/// When a command is due each signal. Only ever brought forward.
struct Signals {
  Deadline term = Deadline::max();
  Deadline kill = Deadline::max();

  void no_later_than(Deadline time, Duration grace) {
    term = std::min(term, time);
    kill = std::min(kill, time + grace);
  }
};

std::string describe(const Exit& exit, std::string_view error_tail) {
  auto text = exit.code ? fmt::format("exit {}", *exit.code)
                        : fmt::format("signal {} ({})", exit.signal, ::strsignal(exit.signal));
  const auto last = error_tail.find_last_not_of(" \t\r\n");
  if (last == std::string_view::npos) return text;
  // Escapes take room too, and Ferry would cut the end, which says the most.
  const auto shown = printable(error_tail.substr(0, last + 1));
  return text + ": " + shown.substr(shown.size() - std::min(shown.size(), error_tail_bytes));
}

bool may_pass(int error) {
  return error == EAGAIN || error == ENOMEM || error == EMFILE || error == ENFILE ||
         error == ENOSPC || error == ETXTBSY;
}

}  // namespace

CommandHandler::CommandHandler(Settings settings) : settings_(std::move(settings)) {}

Outcome CommandHandler::handle(const Message& message) {
  std::optional<Child> child;
  try {
    child.emplace(settings_.command, environment_for(message), message.body());
  } catch (const std::system_error& error) {
    return could_not_start(error, message);
  }
  return supervise(*child, message);
}

Outcome CommandHandler::supervise(Child& child, const Message& message) {
  const DrainPatience patience(settings_.drain_timeout, settings_.kill_after);
  Signals due;
  bool terminated = false;
  bool timed_out = false;
  while (!child.wait(tick)) {
    const auto now = std::chrono::steady_clock::now();
    const bool past_timeout = message.stop_token().stop_requested();
    if (past_timeout) due.no_later_than(now, settings_.kill_after);
    if (message.draining()) due.no_later_than(now + patience.wait, patience.grace);

    if (now >= due.term && !std::exchange(terminated, true)) {
      timed_out = past_timeout;
      child.signal(SIGTERM);
    }
    if (now >= due.kill) child.signal(SIGKILL);
  }
  if (terminated) child.signal(SIGKILL);  // What it left behind must not overlap a retry.

  const auto exit = child.reap();
  if (exit.code == 0) return Outcome::ack();
  const auto why = Tokens().scrubbed(describe(exit, child.error_tail()), message.headers());
  if (exit.code == exit_bad_data) return Outcome::reject(why);
  if (!terminated) return Outcome::retry({}, why);
  if (timed_out) return Outcome::retry({}, "timed out; " + why);

  message.log(LogLevel::warn,
              "stopped the command to end the drain in time; releasing the message");
  exit_code_ = exit_code::abandoned;
  return Outcome::release();
}

// Unless its own size is at fault, the message goes back at no cost in attempts.
Outcome CommandHandler::could_not_start(const std::system_error& error, const Message& message) {
  const int code = error.code().value();
  if (code == E2BIG) return Outcome::reject("its fields and headers do not fit in the environment");

  if (may_pass(code)) {
    message.log(LogLevel::warn, "cannot start the command now", {{"error", error.what()}});
    std::this_thread::sleep_for(std::min(Duration(1000), settings_.drain_timeout / 10));
  } else {
    const bool script = code == ENOENT || code == ENOEXEC;
    message.log(LogLevel::error,
                fmt::format("{}{}", error.what(),
                            script ? ". A script must start with #! and the path of its "
                                     "interpreter, and have LF line endings"
                                   : ""));
    exit_code_ = exit_code::configuration;
    settings_.give_up();
  }
  return Outcome::release();
}

}  // namespace ferry::cli
