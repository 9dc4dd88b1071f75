#include "soak/trend.hpp"

#include <algorithm>

namespace ferry::soak {
namespace {

/// Ten minutes have dozens of outages, so one thread or descriptor lost in each is far past this.
/// Memory rises in steps with no leak, when a burst after an outage meets another malloc arena.
constexpr Usage allowance{.resident_kib = 2048, .threads = 2, .descriptors = 3};

Usage medians(std::span<const Usage> samples) {
  const auto median = [&](std::int64_t Usage::* measure) {
    std::vector<Usage> sorted(samples.begin(), samples.end());
    std::ranges::sort(sorted, {}, measure);
    return sorted.at(sorted.size() / 2).*measure;
  };
  return {median(&Usage::resident_kib), median(&Usage::threads), median(&Usage::descriptors)};
}

}  // namespace

Trend Trend::of(std::span<const Usage> samples) {
  const auto quarter = samples.size() / 4;
  return {medians(samples.subspan(quarter, quarter)), medians(samples.last(quarter))};
}

std::vector<std::string> Trend::grown() const {
  std::vector<std::string> names;
  if (last.resident_kib > warm.resident_kib + allowance.resident_kib) names.emplace_back("memory");
  if (last.threads > warm.threads + allowance.threads) names.emplace_back("threads");
  if (last.descriptors > warm.descriptors + allowance.descriptors) {
    names.emplace_back("descriptors");
  }
  return names;
}

}  // namespace ferry::soak
