#include <array>
#include <cerrno>
#include <csignal>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ferry/error.hpp>

#include "core/text.hpp"
#include "drivers/sqs/credential_sources.hpp"

namespace ferry::sqs {
namespace {

constexpr std::size_t max_output_bytes = std::size_t{1} << 20U;
constexpr Duration check_interval{10};

/// A shell command in a process group of its own, which is killed if it is left running.
class Command {
 public:
  explicit Command(std::string text) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw BrokerError("cannot start credential_process");
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t no_signals;
    sigemptyset(&no_signals);
    posix_spawnattr_setsigmask(&attributes, &no_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

    std::string shell = "/bin/sh";
    std::string flag = "-c";
    const std::array<char*, 4> arguments{shell.data(), flag.data(), text.data(), nullptr};
    const int error =
        posix_spawn(&id_, shell.c_str(), &files, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    output_ = ends[0];
    if (error == 0) return;
    close(output_);
    throw BrokerError("cannot start credential_process");
  }
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  ~Command() {
    close(output_);
    if (status_) return;
    kill(-id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  }

  /// Waits a moment for output. Returns whether there was any.
  bool read_into(std::string& text) const {
    pollfd readable{.fd = output_, .events = POLLIN, .revents = 0};
    if (poll(&readable, 1, static_cast<int>(check_interval.count())) <= 0) return false;
    std::array<char, 4096> buffer{};
    const auto size = read(output_, buffer.data(), buffer.size());
    if (size > 0) text.append(buffer.data(), size);
    if (size == 0 && !status_) std::this_thread::sleep_for(check_interval);
    return size > 0;
  }

  /// Nothing while it runs. If the application reaps children itself, this says success, and the
  /// output has to speak for itself.
  std::optional<int> status() {
    int status = 0;
    if (!status_ && waitpid(id_, &status, WNOHANG) != 0) {
      status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return status_;
  }

 private:
  pid_t id_ = 0;
  int output_ = -1;
  std::optional<int> status_;
};

}  // namespace

std::string run_credential_process(const std::string& command, Duration timeout,
                                   const std::stop_token& stop) {
  const auto deadline = Deadline::clock::now() + timeout;
  Command process(command);
  std::string output;
  while (!stop.stop_requested() && Deadline::clock::now() < deadline) {
    const auto status = process.status();
    const bool more = process.read_into(output);
    if (output.size() > max_output_bytes)
      throw ConfigError("credential_process printed over 1 MiB");
    if (more || !status) continue;
    if (*status == 0) return output;
    throw ConfigError("credential_process ended with status " + std::to_string(*status));
  }
  throw BrokerError("credential_process did not end within " + core::describe(timeout));
}

}  // namespace ferry::sqs
