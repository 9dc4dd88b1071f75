#pragma once

#include <array>
#include <csignal>
#include <optional>

#include <ferry/time.hpp>

namespace ferry::engine {

/// Catches SIGTERM and SIGINT for as long as it lives. There can be one at a time.
class Signals {
 public:
  enum class Event { signal, cancelled, timed_out };

  /// Throws `ConfigError` if there is another.
  Signals();
  ~Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  Event wait(std::optional<Deadline> deadline = {});
  /// Ends a wait on another thread, or else the next one.
  void cancel();

 private:
  std::array<struct sigaction, 2> previous_{};
};

}  // namespace ferry::engine
