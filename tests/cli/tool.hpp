#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include <ferry/dead_letter.hpp>

#include "rig/process.hpp"
#include "rig/scratch.hpp"

namespace ferry::cli {

using Words = std::vector<std::string>;

testing::AssertionResult has(std::string_view text, std::string_view part);

/// The most memory that a running process has used.
std::size_t peak_mebibytes(const rig::Process& process);

/// Runs the real tool in a folder of its own, where it uses ferry.db. The queue is "jobs".
class Tool : public testing::Test {
 protected:
  /// The tool and its arguments.
  static Words ferry(Words arguments);
  /// The tool as "$@" in a shell script.
  static Words in_shell(const std::string& script, Words arguments);

  [[nodiscard]] rig::ProcessOptions here(std::string input = {}) const;
  [[nodiscard]] rig::Finished run(Words arguments, std::string input = {}) const;

  // These go through the library, so that no command is checked only against another.

  [[nodiscard]] std::string url() const;
  void put(std::vector<Envelope> messages, const std::string& queue = "jobs") const;
  [[nodiscard]] std::size_t ready() const;
  /// No message is ready, in flight or delayed.
  [[nodiscard]] bool nothing_left() const;
  /// Consumes all that is ready, in order.
  [[nodiscard]] std::vector<Envelope> take() const;
  [[nodiscard]] Words take_bodies() const;
  [[nodiscard]] std::vector<DeadLetter> dead_letters() const;

  rig::ScratchDir folder;
};

}  // namespace ferry::cli
