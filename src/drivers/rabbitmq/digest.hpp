#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include <openssl/sha.h>

namespace ferry::rabbitmq {

/// The first half of a SHA-256 hash.
using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH / 2>;

inline Digest digest_of(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), hash.data());
  Digest digest{};
  std::copy_n(hash.begin(), digest.size(), digest.begin());
  return digest;
}

}  // namespace ferry::rabbitmq
