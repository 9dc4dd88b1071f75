#include "engine/signals.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <ferry/error.hpp>

namespace ferry::engine {
namespace {

constexpr std::array caught{SIGTERM, SIGINT};
constexpr char cancellation = 0;

std::atomic<bool> in_use = false;

// The pipe is never closed, since a signal's handler may still be running on another thread.
std::atomic<int> read_end = -1;
std::atomic<int> write_end = -1;

void open_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    in_use = false;
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe for signals");
  }
  read_end = ends[0];
  write_end = ends[1];
}

void post(int number) {
  const int interrupted_errno = errno;
  const auto byte = static_cast<char>(number);
  [[maybe_unused]] const auto written = ::write(write_end, &byte, 1);  // If full, it says enough.
  errno = interrupted_errno;
}

std::optional<char> take() {
  char byte = 0;
  if (::read(read_end, &byte, 1) == 1) return byte;
  return std::nullopt;
}

}  // namespace

Signals::Signals() {
  if (in_use.exchange(true)) {
    throw ConfigError("only one app in a process can run(): give the others start() and drain()");
  }
  if (read_end < 0) open_pipe();
  while (take()) {
  }
  struct sigaction action{};
  action.sa_handler = post;
  action.sa_flags = SA_RESTART;
  for (std::size_t n = 0; n < caught.size(); ++n) ::sigaction(caught[n], &action, &previous_[n]);
}

Signals::~Signals() {
  for (std::size_t n = 0; n < caught.size(); ++n) ::sigaction(caught[n], &previous_[n], nullptr);
  in_use = false;
}

Signals::Event Signals::wait(std::optional<Deadline> deadline) {
  while (true) {
    if (const auto byte = take()) return *byte == cancellation ? Event::cancelled : Event::signal;
    int timeout = -1;
    if (deadline) {
      const auto left = std::chrono::ceil<Duration>(*deadline - std::chrono::steady_clock::now());
      if (left <= Duration::zero()) return Event::timed_out;
      timeout = static_cast<int>(std::min<Duration>(left, std::chrono::hours(1)).count());
    }
    pollfd readable{.fd = read_end, .events = POLLIN, .revents = 0};
    ::poll(&readable, 1, timeout);
  }
}

void Signals::cancel() {
  post(cancellation);
}

}  // namespace ferry::engine
