#include "harness/peer.hpp"

#include <array>
#include <csignal>
#include <cstdio>
#include <stdexcept>

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "harness/child.hpp"
#include "harness/harness.hpp"

namespace ferry::bench {

Peer::Peer(const std::vector<std::string>& arguments) {
  std::vector command{require_env("FERRY_BENCH_PEER")};
  command.insert(command.end(), arguments.begin(), arguments.end());

  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw_errno("socketpair");
  }
  const timeval patience{.tv_sec = 900, .tv_usec = 0};  // A first start downloads and compiles.
  ::setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);

  process_ = ::fork();
  if (process_ < 0) throw_errno("fork");
  if (process_ == 0) {
    ::dup2(ends[1], STDIN_FILENO);
    ::dup2(ends[1], STDOUT_FILENO);
    try {
      execute(command);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
    }
    std::_Exit(EXIT_FAILURE);
  }
  ::close(ends[1]);
  socket_ = ends[0];
}

Peer::~Peer() {
  ::close(socket_);
  ::kill(process_, SIGKILL);
  ::waitpid(process_, nullptr, 0);
}

void Peer::expect(std::string_view word) const {
  std::string line;
  for (char letter = 0; ::read(socket_, &letter, 1) == 1 && letter != '\n';) line += letter;
  if (line == word) return;
  throw std::runtime_error{fmt::format("a peer said '{}' in place of '{}'", line, word)};
}

Sample Peer::sample(const Plan& plan) const {
  Run run{plan, process_};
  const auto request = fmt::format("{} {} {}\n", plan.name, plan.series, plan.messages);
  if (::send(socket_, request.data(), request.size(), MSG_NOSIGNAL) < 0) throw_errno("send");
  expect("started");
  run.start();
  expect("finished");
  run.stop();
  run.confirmed(plan.messages);
  await_ready();
  return run.sample();
}

}  // namespace ferry::bench
