#include "harness/harness.hpp"

#include <cstdio>
#include <cstring>
#include <memory>
#include <random>
#include <span>

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/report.hpp"

namespace ferry::bench {
namespace {

constexpr unsigned step_deadline_seconds = 300;

[[noreturn]] void throw_errno(const char* call) {
  throw std::system_error{errno, std::generic_category(), call};
}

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

// The name and folder that the steps of one run share.
class Trial {
 public:
  Trial(std::size_t messages, bool is_baseline) : messages_{messages}, is_baseline_{is_baseline} {
    std::filesystem::create_directory(name_);
  }
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() {
    std::error_code ignored;
    std::filesystem::remove_all(name_, ignored);
  }

  void perform(const Step& step) const {
    if (!step) return;
    in_child([&] {
      Run run{name_, messages_, is_baseline_};
      step(run);
    });
  }

  // Performs a step, and brings its result back through memory shared with the child.
  template <class Result>
  Result measure(const std::function<Result(Run&)>& step) const {
    void* memory =
        ::mmap(nullptr, sizeof(Result), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw_errno("mmap");
    const std::shared_ptr<Result> result{static_cast<Result*>(memory),
                                         [](Result* mapped) { ::munmap(mapped, sizeof(Result)); }};
    perform([&](Run& run) { *result = step(run); });
    return *result;
  }

 private:
  std::string name_ = fmt::format("bench-{:08x}", std::random_device{}());
  std::size_t messages_;
  bool is_baseline_;
};

Sample sample_side(const Pair& pair, bool is_baseline) {
  const Trial trial{is_baseline ? pair.baseline_messages.value_or(pair.messages) : pair.messages,
                    is_baseline};
  trial.perform(pair.prepare);
  const auto sample = trial.measure<Sample>([&](Run& run) {
    (is_baseline ? pair.run_baseline : pair.run_ferry)(run);
    return run.sample();
  });
  trial.perform(pair.clean_up);
  return sample;
}

std::vector<Round> measure(const Pair& pair) {
  std::vector<Round> rounds(pair.rounds);
  bool is_baseline = true;
  for (auto& round : rounds) {
    // Whichever side ends a round opens the next, so that going first favours neither.
    for (const bool side : {is_baseline, !is_baseline}) {
      (side ? round.baseline : round.ferry) = sample_side(pair, side);
    }
    is_baseline = !is_baseline;
  }
  return rounds;
}

double measure(const Figure& figure) {
  return Trial{figure.messages, false}.measure<double>([&](Run& run) {
    const double value = figure.measure(run);
    run.check_complete();
    return value;
  });
}

std::string program_name(const char* path) {
  const std::string file = std::filesystem::path{path}.filename();
  return file.substr(file.find('_') + 1);
}

}  // namespace

int run_suite(int argc, const char* const* argv, const Suite& suite) {
  auto format = Format::text;
  std::string_view filter;
  for (const std::string_view argument : std::span{argv + 1, argv + argc}) {
    if (argument == "--json") {
      format = Format::json;
    } else {
      filter = argument;
    }
  }

  int selected = 0;
  int failed = 0;
  const auto run_one = [&](const auto& benchmark) {
    if (benchmark.name.find(filter) == std::string::npos) return;
    ++selected;
    const auto name = program_name(argv[0]) + '/' + benchmark.name;
    try {
      fmt::print("{}\n", report(name, benchmark, measure(benchmark), format));
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}: {}\n", name, error.what());
      ++failed;
    }
  };
  for (const auto& pair : suite.pairs) run_one(pair);
  for (const auto& figure : suite.figures) run_one(figure);

  if (selected == 0) fmt::print(stderr, "{} has no '{}'\n", program_name(argv[0]), filter);
  return selected > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

std::string require_env(const std::string& variable) {
  if (const char* value = std::getenv(variable.c_str())) return value;
  throw std::runtime_error{variable + " is not set: run this through ./dev bench"};
}

}  // namespace ferry::bench
