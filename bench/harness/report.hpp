#pragma once

#include <string>

#include "harness/judges.hpp"

namespace ferry::bench {

enum class Format { text, json };

std::string report(const std::string& benchmark, const Result& result, Format format);

std::string report(const Sample& sample);

}  // namespace ferry::bench
