#include "rig/process.hpp"

#include <stdexcept>

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

namespace ferry::rig {
namespace {

// Streams are files in memory, not pipes, so that neither side ever blocks on the other.
Descriptor memory_file(std::string_view contents = {}) {
  Descriptor file{checked(::memfd_create("stream", MFD_CLOEXEC), "memfd_create")};
  checked(::pwrite(file.get(), contents.data(), contents.size(), 0), "pwrite");
  checked(::fcntl(file.get(), F_SETFL, O_APPEND), "fcntl");
  return file;
}

std::string contents_of(const Descriptor& file) {
  struct stat status{};
  checked(::fstat(file.get(), &status), "fstat");
  std::string contents(status.st_size, '\0');
  contents.resize(checked(::pread(file.get(), contents.data(), contents.size(), 0), "pread"));
  return contents;
}

std::vector<std::string> environment_for(const ProcessOptions& options) {
  std::vector<std::string> entries;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string entry = *inherited;
    if (!options.env.contains(entry.substr(0, entry.find('=')))) entries.push_back(entry);
  }
  for (const auto& [name, value] : options.env) {
    if (value) entries.push_back(name + '=' + *value);
  }
  return entries;
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (auto& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Starts a child in a group of its own, with none of the test's sockets or signal settings.
class Spawner {
 public:
  Spawner(const Descriptor& in, const Descriptor& out, const Descriptor& err,
          const std::string& directory) {
    ::posix_spawn_file_actions_init(&actions_);
    ::posix_spawn_file_actions_adddup2(&actions_, in.get(), STDIN_FILENO);
    ::posix_spawn_file_actions_adddup2(&actions_, out.get(), STDOUT_FILENO);
    ::posix_spawn_file_actions_adddup2(&actions_, err.get(), STDERR_FILENO);
    ::posix_spawn_file_actions_addclosefrom_np(&actions_, STDERR_FILENO + 1);
    if (!directory.empty()) ::posix_spawn_file_actions_addchdir_np(&actions_, directory.c_str());

    sigset_t signals;
    ::posix_spawnattr_init(&attributes_);
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes_, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes_, &signals);
    ::posix_spawnattr_setflags(
        &attributes_, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  Spawner(const Spawner&) = delete;
  Spawner& operator=(const Spawner&) = delete;
  ~Spawner() {
    ::posix_spawnattr_destroy(&attributes_);
    ::posix_spawn_file_actions_destroy(&actions_);
  }

  pid_t spawn(std::vector<std::string> command, std::vector<std::string> environment) const {
    pid_t id = 0;
    const int error =
        ::posix_spawnp(&id, command[0].c_str(), &actions_, &attributes_,
                       null_terminated(command).data(), null_terminated(environment).data());
    if (error != 0) throw std::system_error{error, std::generic_category(), command[0]};
    return id;
  }

 private:
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
};

}  // namespace

Process::Process(std::vector<std::string> command, const ProcessOptions& options)
    : program_{command.at(0)}, out_{memory_file()}, err_{memory_file()} {
  const Descriptor in = memory_file(options.input);
  id_ = Spawner{in, out_, err_, options.directory}.spawn(std::move(command),
                                                         environment_for(options));
}

Process::~Process() {
  ::kill(-id_, SIGKILL);
  ::kill(id_, SIGKILL);  // in case it left its group
  ::waitpid(id_, nullptr, 0);
}

void Process::signal(int number) const {
  checked(::kill(id_, number), "kill");
}

// Only the destructor reaps the child, so until then its id cannot pass to another process.
std::optional<int> Process::status() const {
  siginfo_t info{};
  checked(::waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT), "waitid");
  if (info.si_pid == 0) return std::nullopt;
  return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

int Process::wait(std::chrono::milliseconds deadline) const {
  if (!eventually([&] { return !running(); }, deadline)) {
    throw std::runtime_error{program_ + " did not end in time. It wrote:\n" + out() + err()};
  }
  return *status();
}

bool Process::wait_for_output(std::string_view text, std::chrono::milliseconds deadline) const {
  const auto written = [&] {
    return out().find(text) != std::string::npos || err().find(text) != std::string::npos;
  };
  return eventually([&] { return !running() || written(); }, deadline) && written();
}

std::string Process::out() const {
  return contents_of(out_);
}

std::string Process::err() const {
  return contents_of(err_);
}

Finished run(std::vector<std::string> command, const ProcessOptions& options,
             std::chrono::milliseconds deadline) {
  const Process process{std::move(command), options};
  return {.status = process.wait(deadline), .out = process.out(), .err = process.err()};
}

}  // namespace ferry::rig
