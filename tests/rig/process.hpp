#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rig/descriptor.hpp"
#include "rig/eventually.hpp"

namespace ferry::rig {

struct ProcessOptions {
  /// Changes to the test's own environment; std::nullopt removes a variable.
  std::map<std::string, std::optional<std::string>> env{};
  /// All of its standard input.
  std::string input{};
  /// Its working directory, if not the test's.
  std::string directory{};
};

/// A child process whose output is captured. The destructor kills it and its children.
class Process {
 public:
  /// Runs a program, found on the PATH, with no shell.
  explicit Process(std::vector<std::string> command, const ProcessOptions& options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  bool running() const { return !status(); }
  void signal(int number) const;

  /// Returns its exit code, or 128 plus the signal that ended it. Throws at the deadline.
  int wait(std::chrono::milliseconds deadline = patience) const;

  /// Waits for a text on either stream. False if the process ends first, or at the deadline.
  [[nodiscard]] bool wait_for_output(std::string_view text,
                                     std::chrono::milliseconds deadline = patience) const;

  /// What it has written so far.
  std::string out() const;
  std::string err() const;

 private:
  std::optional<int> status() const;

  std::string program_;
  Descriptor out_;
  Descriptor err_;
  pid_t id_ = 0;
};

struct Finished {
  int status = 0;
  std::string out{};
  std::string err{};
};

/// Runs a program to its end.
Finished run(std::vector<std::string> command, const ProcessOptions& options = {},
             std::chrono::milliseconds deadline = patience);

}  // namespace ferry::rig
