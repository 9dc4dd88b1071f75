#pragma once

#include <string>

#include <ferry/sealing.hpp>

namespace ferry::test {

inline const std::string old_hex =
    "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";
inline const std::string new_hex =
    "fbefbeffffff060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

inline const SealingKey old_key = parse_keys("old = " + old_hex).front();
inline const SealingKey new_key = parse_keys("new = " + new_hex).front();

}  // namespace ferry::test
