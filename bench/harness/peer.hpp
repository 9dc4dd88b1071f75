#pragma once

#include <string>
#include <vector>

#include "harness/run.hpp"

namespace ferry::bench {

/// Another library's consumer, in a process that lasts for all rounds so that it stays warm.
///
/// The process prints `ready`, and then reads a line `NAME SERIES MESSAGES` for each run. It prints
/// `started` at the first message, `finished` once it has seen every one, and `ready` again when it
/// has closed its consumer. Its CPU time and memory are read from outside, as Ferry's are.
class Peer {
 public:
  /// Runs the script that `FERRY_BENCH_PEER` names, which builds a peer if need be and becomes it.
  explicit Peer(const std::vector<std::string>& arguments);
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  void await_ready() const { expect("ready"); }
  Sample sample(const Plan& plan) const;

 private:
  void expect(std::string_view word) const;

  int socket_ = -1;
  pid_t process_ = 0;
};

}  // namespace ferry::bench
