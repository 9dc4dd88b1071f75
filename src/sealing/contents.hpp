#pragma once

#include <string>
#include <string_view>

#include <ferry/headers.hpp>

// What a seal holds: a length, a JSON object of headers of that length, and the body.

namespace ferry::sealing {

struct Contents {
  Headers headers;
  std::string body;
};

/// A JSON object cannot hold repeated names or bytes that are not text. If the headers have any,
/// its member `exact_name` holds them all as they are.
std::string pack(const Headers& headers, std::string_view body, std::string_view exact_name);

/// Throws `BrokenSeal`.
Contents unpack(std::string plaintext, std::string_view exact_name);

}  // namespace ferry::sealing
