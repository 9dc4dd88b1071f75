#pragma once

#include <string>

namespace ferry::core {

/// A random UUID, in its usual text form.
std::string new_id();

/// Uniform in [0, 1), for jitter.
double random_fraction();

}  // namespace ferry::core
