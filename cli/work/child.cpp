#include "work/child.hpp"

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <utility>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <ferry/error.hpp>

#include "streams.hpp"

namespace ferry::cli {
namespace {

/// Zero if `path` is a file that we may execute, else the `errno` that says why not.
int why_not_executable(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) < 0 || ::access(path.c_str(), X_OK) < 0) return errno;
  if (S_ISDIR(status.st_mode)) return EISDIR;
  return S_ISREG(status.st_mode) ? 0 : EACCES;
}

/// A file and not a pipe, so that a child may read it late or never, and cannot see part of a body
/// because we died while writing it.
Descriptor memory_file(std::string_view contents) {
  Descriptor file(checked(::memfd_create("body", MFD_CLOEXEC), "memfd_create"));
  checked(write_all(file.get(), contents) ? ::lseek(file.get(), 0, SEEK_SET) : -1, "write");
  return file;
}

std::vector<char*> null_terminated(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const auto& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

/// All that a new process needs, made beforehand since it may not allocate.
struct Launch {
  const char* program;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  int input;
  int errors;
  std::array<int, 2> tether;
  volatile int exec_errno = 0;  ///< Written by the child, which shares our memory until it execs.
};

[[noreturn]] void become(Launch& launch) noexcept {
  const pid_t group = ::setsid();
  for (const int end : launch.tether) {
    ::fcntl(end, F_SETOWN, -group);
    ::fcntl(end, F_SETSIG, SIGKILL);
    ::fcntl(end, F_SETFL, O_ASYNC);
  }
  ::dup2(launch.input, STDIN_FILENO);
  ::dup2(launch.errors, STDERR_FILENO);
  ::closefrom(STDERR_FILENO + 1);  // Broker clients open some without O_CLOEXEC.

  for (int number = 1; number < NSIG; ++number) {
    ::signal(number, SIG_IGN);  // Discards a Ctrl-C that came before setsid.
    ::signal(number, SIG_DFL);
  }
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);

  ::execve(launch.program, launch.arguments.data(), launch.environment.data());
  launch.exec_errno = errno;
  ::_exit(EXIT_FAILURE);
}

/// posix_spawn would leave the child untethered until we next ran.
pid_t spawn(Launch& launch) {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);  // Our handlers must not run in the child.
  const pid_t id = ::vfork();  // NOLINT(bugprone-unsafe-functions): the child never blocks.
  if (id == 0) become(launch);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return checked(id, "vfork");
}

int wait_status(pid_t id) noexcept {
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(id, &status, 0));
  return status;
}

}  // namespace

Command Command::find(std::vector<std::string> words) {
  const auto name = words.front();
  if (name.find('/') != std::string::npos) {
    const int error = why_not_executable(name);
    if (error == 0) return {name, std::move(words)};
    throw ConfigError(fmt::format("cannot run {}: {}", name, std::strerror(error)));
  }
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    auto program = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    if (why_not_executable(program) == 0) return {std::move(program), std::move(words)};
  }
  throw ConfigError(fmt::format(
      R"(cannot find "{}" on the PATH. Give a path such as ./script, or sh -c '...' for a shell)",
      name));
}

Child::Pipe::Pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "pipe");
  reader = Descriptor(ends[0]);
  writer = Descriptor(ends[1]);
}

Child::Child(const Command& command, const std::vector<std::string>& environment,
             std::string_view input) {
  const auto body = memory_file(input);
  Launch launch{.program = command.program.c_str(),
                .arguments = null_terminated(command.arguments),
                .environment = null_terminated(environment),
                .input = body.get(),
                .errors = errors_.writer.get(),
                .tether = {tether_.reader.get(), tether_.writer.get()}};
  id_ = spawn(launch);
  if (launch.exec_errno != 0) {
    wait_status(id_);
    throw std::system_error(launch.exec_errno, std::generic_category(),
                            "cannot run " + command.program);
  }
  // Without this descriptor, `wait` only notices the end later.
  ended_ = Descriptor(static_cast<int>(::syscall(SYS_pidfd_open, id_, 0)));
}

Child::~Child() {
  if (id_ == 0) return;
  ::kill(-id_, SIGKILL);
  wait_status(id_);
}

bool Child::wait(Duration patience) {
  std::array<pollfd, 2> events{{{.fd = ended_.get(), .events = POLLIN, .revents = 0},
                                {.fd = errors_.reader.get(), .events = POLLIN, .revents = 0}}};
  ::poll(events.data(), events.size(), static_cast<int>(patience.count()));
  siginfo_t ending{};
  checked(::waitid(P_PID, id_, &ending, WEXITED | WNOHANG | WNOWAIT), "waitid");
  copy_errors();
  return ending.si_pid != 0;
}

void Child::signal(int number) {
  offspring_.signal(id_, number);
}

Exit Child::reap() {
  for (const auto* end : {&tether_.reader, &tether_.writer}) ::fcntl(end->get(), F_SETFL, 0);
  const int status = wait_status(std::exchange(id_, 0));
  if (WIFSIGNALED(status)) return {.signal = WTERMSIG(status)};
  return {.code = WEXITSTATUS(status)};
}

// Takes only what is there now: a grandchild may hold the pipe, and write to it, for ever.
void Child::copy_errors() {
  int waiting = 0;
  checked(::ioctl(errors_.reader.get(), FIONREAD, &waiting), "ioctl");
  if (waiting == 0) return;
  std::string text(waiting, '\0');
  text.resize(checked(::read(errors_.reader.get(), text.data(), text.size()), "read"));
  print_to_stderr(text);
  error_tail_ += text;
  if (error_tail_.size() > error_tail_bytes) {
    error_tail_.erase(0, error_tail_.size() - error_tail_bytes);
  }
}

}  // namespace ferry::cli
