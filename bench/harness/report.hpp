#pragma once

#include <string>
#include <vector>

#include "harness/harness.hpp"

namespace ferry::bench {

enum class Format { text, json };

struct Round {
  Sample ferry{};
  Sample baseline{};
};

std::string report(const std::string& name, const Pair& pair, const std::vector<Round>& rounds,
                   Format format);

std::string report(const std::string& name, const Figure& figure, double value, Format format);

}  // namespace ferry::bench
