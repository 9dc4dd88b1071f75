#pragma once

#include <atomic>
#include <functional>

#include <ferry/message.hpp>
#include <ferry/outcome.hpp>

#include "work/child.hpp"

namespace ferry::cli {

/// Handles each message by running a command. Thread-safe.
class CommandHandler {
 public:
  struct Settings {
    Command command;
    Duration kill_after;
    Duration drain_timeout;
    /// Called when the command turns out not to be runnable at all.
    std::function<void()> give_up;
  };

  explicit CommandHandler(Settings settings);

  Outcome handle(const Message& message);

  /// What the tool should exit with, if the app itself ends cleanly.
  [[nodiscard]] int exit_code() const { return exit_code_; }

 private:
  Outcome supervise(Child& child, const Message& message);
  Outcome could_not_start(const std::system_error& error, const Message& message);

  Settings settings_;
  std::atomic<int> exit_code_ = 0;
};

}  // namespace ferry::cli
