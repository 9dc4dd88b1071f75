// soak SECONDS DRIVER...
//
// Soaks the drivers side by side and prints a table. Fails if a message is lost or anything grows.

#include <future>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "soak/run.hpp"

namespace ferry::soak {
namespace {

std::string change(const Trend& trend, std::int64_t Usage::* measure) {
  return std::to_string(trend.warm.*measure) + " to " + std::to_string(trend.last.*measure);
}

/// Returns whether the driver passed.
bool print_row(const std::string& driver, std::future<Findings>& run) {
  try {
    const auto [messages, retries, outages, trend] = run.get();
    std::string verdict;
    for (const auto& name : trend.grown()) verdict += (verdict.empty() ? "grew: " : ", ") + name;
    std::cout << "| " << driver << " | " << messages << " | " << retries << " | " << outages
              << " | " << change(trend, &Usage::resident_kib) << " | "
              << change(trend, &Usage::threads) << " | " << change(trend, &Usage::descriptors)
              << " | " << (verdict.empty() ? "flat" : verdict) << " |\n";
    return verdict.empty();
  } catch (const std::exception& error) {
    std::cout << "| " << driver << " | | | | | | | failed |\n";
    std::cerr << driver << ": " << error.what() << '\n';
    return false;
  }
}

bool soak_all(std::chrono::seconds length, const std::vector<std::string>& names) {
  std::vector<std::future<Findings>> runs;
  runs.reserve(names.size());
  for (const auto& name : names) runs.push_back(std::async(std::launch::async, run, name, length));
  for (const auto& each : runs) each.wait();

  std::cout << "| Driver | Messages | Retries | Outages | Resident KiB | Threads | Descriptors "
               "| Result |\n|---|---|---|---|---|---|---|---|\n";
  bool passed = true;
  for (std::size_t index = 0; index < names.size(); ++index) {
    passed = print_row(names[index], runs[index]) && passed;
  }
  return passed;
}

}  // namespace
}  // namespace ferry::soak

int main(int argc, char** argv) {
  int seconds = 0;
  if (argc < 3 || !(std::istringstream{argv[1]} >> seconds) || seconds < 1) {
    std::cerr << "usage: soak SECONDS DRIVER...\n";
    return 2;
  }
  return ferry::soak::soak_all(std::chrono::seconds(seconds), {argv + 2, argv + argc}) ? 0 : 1;
}
