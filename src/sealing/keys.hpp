#pragma once

#include <string_view>

#include <ferry/sealing.hpp>

namespace ferry::sealing {

bool is_key_id(std::string_view text);

/// Throws `ConfigError` if the ring is empty, or one of its keys is unfit.
void check(const KeyRing& keys);

}  // namespace ferry::sealing
