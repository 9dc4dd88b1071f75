#pragma once

#include <string>

#include <ferry/codec.hpp>

namespace ferry::test {

/// The kind and text of the error that `action` throws, or "none".
template <class Action>
std::string failure_of(Action action) {
  try {
    static_cast<void>(action());
  } catch (const DecodeError& error) {
    return std::string("decode: ") + error.what();
  } catch (const ValidationError& error) {
    return std::string("invalid: ") + error.what();
  }
  return "none";
}

template <class T, class Input>
std::string decode_failure(const Input& input, const Limits& limits = {}) {
  return failure_of([&] { return decode<T>(input, limits); });
}

template <class T>
std::string encode_failure(const T& value, const Limits& limits = {}) {
  return failure_of([&] { return encode(value, limits); });
}

}  // namespace ferry::test
