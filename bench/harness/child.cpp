#include "harness/child.hpp"

#include <csignal>
#include <cstdio>
#include <cstring>
#include <memory>
#include <system_error>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace ferry::bench {
namespace {

constexpr unsigned step_deadline_seconds = 300;

[[noreturn]] void be_child(const std::function<void()>& work) {
  ::dup2(STDERR_FILENO, STDOUT_FILENO);  // standard output is for results alone
  ::alarm(step_deadline_seconds);
  int status = EXIT_SUCCESS;
  try {
    work();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    status = EXIT_FAILURE;
  }
  std::fflush(nullptr);
  std::_Exit(status);
}

}  // namespace

void throw_errno(const std::string& call) {
  throw std::system_error{errno, std::generic_category(), call};
}

void in_child(const std::function<void()>& work) {
  std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child < 0) throw_errno("fork");
  if (child == 0) be_child(work);

  int status = 0;
  if (::waitpid(child, &status, 0) < 0) throw_errno("waitpid");
  if (WIFSIGNALED(status)) {
    throw std::runtime_error{WTERMSIG(status) == SIGALRM ? "a run did not end in time"
                                                         : ::strsignal(WTERMSIG(status))};
  }
  if (status != 0) throw std::runtime_error{"a run failed"};
}

Sample sample_in_child(const std::function<Sample()>& work) {
  void* memory =
      ::mmap(nullptr, sizeof(Sample), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw_errno("mmap");
  const std::shared_ptr<Sample> shared{static_cast<Sample*>(memory),
                                       [](Sample* mapped) { ::munmap(mapped, sizeof(Sample)); }};
  in_child([&] { *shared = work(); });
  return *shared;
}

void execute(std::vector<std::string> command) {
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t n = 0; n < command.size(); ++n) arguments[n] = command[n].data();
  ::execvp(command.at(0).c_str(), arguments.data());
  throw_errno(command[0]);
}

}  // namespace ferry::bench
