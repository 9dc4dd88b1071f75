#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include <ferry/time.hpp>

#include "descriptor.hpp"
#include "work/offspring.hpp"

namespace ferry::cli {

/// Leaves room for our own words within the error text that a dead letter keeps.
inline constexpr std::size_t error_tail_bytes = 800;

struct Command {
  std::string program;                 ///< The file to run.
  std::vector<std::string> arguments;  ///< From the name that it was called by.

  /// Looks the first word up as a shell would. Throws `ConfigError` unless it is executable.
  static Command find(std::vector<std::string> words);
};

/// How a process ended: by a signal, or else with a code.
struct Exit {
  std::optional<int> code{};
  int signal = 0;
};

/// A direct child in a session of its own, out of reach of the terminal's Ctrl-C. It shares our
/// standard output, and its standard error is copied to ours. If this object or this process ends
/// first, even by SIGKILL, the child and its process group are killed.
class Child {
 public:
  /// Throws `std::system_error` if the command could not be started.
  Child(const Command& command, const std::vector<std::string>& environment,
        std::string_view input);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  /// Waits for the child to end or write, for up to `patience`. True if it has ended.
  [[nodiscard]] bool wait(Duration patience);
  /// Signals it and the processes that it has started.
  void signal(int number);
  /// Call this once it has ended. What it left running in the background is left alone.
  Exit reap();

  /// The end of what it wrote to standard error.
  [[nodiscard]] const std::string& error_tail() const { return error_tail_; }

 private:
  struct Pipe {
    Pipe();
    Descriptor reader;
    Descriptor writer;
  };

  void copy_errors();

  /// Both ends stay here, set so that closing either makes the kernel kill the child's group.
  /// Unlike PR_SET_PDEATHSIG, this also reaches the programs that a shell script has started.
  Pipe tether_;
  Pipe errors_;
  pid_t id_ = 0;  ///< Zero once reaped, when the number may pass to another process.
  Descriptor ended_;
  Offspring offspring_;
  std::string error_tail_;
};

}  // namespace ferry::cli
