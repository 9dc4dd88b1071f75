#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <ferry/sealer.hpp>

// Encryption of messages from publisher to handler. Link `ferry::sealing`.

namespace ferry {

struct SealingKey {
  std::string id = "0";  ///< Up to 32 letters, digits, `.`, `_` and `-`. It travels in the clear.
  std::array<unsigned char, 32> secret{};
};

/// The first key seals, and any of them opens.
using KeyRing = std::vector<SealingKey>;

/// Reads lines of `ID = KEY`, or a lone `KEY`, where a key is 32 bytes in base64 or hex. Throws a
/// `ConfigError` that names `origin` and the line, and quotes nothing of the text.
[[nodiscard]] KeyRing parse_keys(std::string_view text, std::string_view origin = "keys");
/// The same for a file.
[[nodiscard]] KeyRing read_keys(const std::string& path);

enum class Cipher { aes_256_gcm, chacha20_poly1305 };

struct SealingOptions {
  Cipher cipher = Cipher::aes_256_gcm;  ///< What it seals with. It opens both.
  /// For a rollout: takes messages that are not sealed, which anyone may have written.
  bool accept_plaintext = false;
  /// For a rollout's first step, while some consumer cannot open yet. Needs `accept_plaintext`.
  bool publish_plaintext = false;
};

/// For `Options::sealer`. Throws `ConfigError`.
[[nodiscard]] std::shared_ptr<const Sealer> make_sealer(KeyRing keys, SealingOptions options = {});

/// Opens by hand a message that was published to `queue`. Throws `BrokenSeal` or `UnknownKey`.
[[nodiscard]] Envelope unseal(const KeyRing& keys, const Envelope& message, std::string_view queue,
                              std::string_view header_prefix = "x-ferry-");

/// Whether the message says that it is sealed. Only opening it proves that.
[[nodiscard]] bool is_sealed(const Envelope& message);

}  // namespace ferry
