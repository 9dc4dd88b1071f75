#include "harness/harness.hpp"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <iterator>
#include <span>
#include <sstream>

#include <fmt/core.h>

#include "harness/child.hpp"
#include "harness/report.hpp"
#include "harness/series.hpp"

namespace ferry::bench {
namespace {

struct Arguments {
  std::string filter;
  Format format = Format::text;
  bool list = false;
  bool smoke = false;
  bool once = false;
  std::string under;
  std::optional<int> rounds;
  std::optional<Plan> plan;  ///< Given by `run_under`, whose caller does the other steps.
};

Arguments read_arguments(std::span<const char* const> words) {
  Arguments arguments;
  for (const std::string_view word : words) {
    const std::string value{word.substr(word.find('=') + 1)};
    if (word == "--json") {
      arguments.format = Format::json;
    } else if (word == "--list") {
      arguments.list = true;
    } else if (word == "--smoke") {
      arguments.smoke = true;
    } else if (word == "--once") {
      arguments.once = true;
    } else if (word.starts_with("--under=")) {
      arguments.once = true;
      arguments.under = value;
    } else if (word.starts_with("--rounds=")) {
      std::istringstream(value) >> arguments.rounds.emplace();
      if (*arguments.rounds < 1) throw std::runtime_error{"--rounds must be at least 1"};
    } else if (word.starts_with("--plan=")) {
      auto& plan = arguments.plan.emplace();
      std::istringstream(value) >> plan.name >> plan.series >> plan.messages;
    } else if (word.starts_with("--")) {
      throw std::runtime_error{fmt::format("there is no option {}", word)};
    } else {
      arguments.filter = word;
    }
  }
  return arguments;
}

/// The benchmark of exactly that name, or else all whose names contain it.
std::vector<Benchmark> chosen_by(const std::string& filter, std::vector<Benchmark> suite) {
  const auto exact = std::ranges::find(suite, filter, &Benchmark::name);
  if (exact != suite.end()) return {*exact};
  std::erase_if(suite, [&](auto& each) { return each.name.find(filter) == std::string::npos; });
  return suite;
}

void print_sample(const std::string& name, const Sample& sample) {
  fmt::print("{}: {}{}\n", name, report(sample),
             sample.figure > 0 ? fmt::format(", figure {:.2f}", sample.figure) : "");
}

void run_one(const std::string& name, Benchmark& benchmark, const Arguments& arguments) {
  const Side& ferry = benchmark.sides.front();
  if (arguments.list) {
    fmt::print("{}\n", name);
  } else if (arguments.plan) {
    sample_here(ferry, *arguments.plan);
  } else if (arguments.once) {
    once(benchmark, arguments.smoke, [&](const Plan& plan) {
      if (!arguments.under.empty()) return run_under(arguments.under, benchmark.name, plan);
      print_sample(name, sample_in_child([&] { return sample_here(ferry, plan); }));
    });
  } else {
    benchmark.rounds = arguments.rounds.value_or(benchmark.rounds);
    for (const auto& result : benchmark.judge(measure(benchmark, arguments.smoke))) {
      fmt::print("{}\n", report(name, result, arguments.format));
    }
  }
  std::fflush(stdout);
}

bool run_all(const std::string& program, const Arguments& arguments,
             const std::vector<Benchmark>& suite) {
  auto chosen = chosen_by(arguments.filter, suite);
  if (chosen.empty() && !arguments.list) {
    throw std::runtime_error{fmt::format("there is no benchmark '{}'", arguments.filter)};
  }
  bool succeeded = true;
  for (auto& benchmark : chosen) {
    const auto name = program + '/' + benchmark.name;
    try {
      run_one(name, benchmark, arguments);
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}: {}\n", name, error.what());
      succeeded = false;
    }
  }
  return succeeded;
}

}  // namespace

int run_suite(int argc, const char* const* argv, const std::vector<Benchmark>& suite) {
  const std::string file = std::filesystem::path{argv[0]}.filename();
  const auto program = file.substr(file.find('_') + 1);
  try {
    if (run_all(program, read_arguments({argv + 1, argv + argc}), suite)) return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", program, error.what());
  }
  return EXIT_FAILURE;
}

void run_under(const std::string& command, const std::string& benchmark, const Plan& plan) {
  std::istringstream text{command};
  std::vector<std::string> words{std::istream_iterator<std::string>(text), {}};
  words.push_back(std::filesystem::read_symlink("/proc/self/exe"));
  words.push_back(fmt::format("--plan={} {} {}", plan.name, plan.series, plan.messages));
  words.push_back(benchmark);
  in_child([&] { execute(words); });
}

std::string require_env(const std::string& variable) {
  if (const char* value = std::getenv(variable.c_str())) return value;
  throw std::runtime_error{variable + " is not set: run this through ./dev bench"};
}

}  // namespace ferry::bench
