#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <ferry/issues.hpp>

namespace ferry::codec {

/// Writes compact JSON, and notes each value that JSON cannot hold.
class Writer {
 public:
  explicit Writer(std::size_t max_depth) : max_depth_(max_depth) {}

  void null() { raw("null"); }
  void boolean(bool value) { raw(value ? "true" : "false"); }
  void number(std::int64_t value);
  void number(std::uint64_t value);
  void number(float value);
  void number(double value);
  void text(std::string_view value);

  /// Begins an array or object.
  void open(char bracket);
  void close(char bracket);
  /// Call before each item of an array. Throws `ValidationError` if it is too deep, as does `key`.
  void item();
  /// Call before each value of an object.
  void key(std::string_view name);

  Issues& issues() { return issues_; }
  /// Throws `ValidationError`.
  std::string finish() &&;

 private:
  char* room_for(std::size_t bytes);
  void raw(char byte);
  void raw(std::string_view bytes);
  void escaped(char byte);
  template <class Number>
  std::string_view digits(Number value);
  template <class Real>
  void real(Real value);

  std::string buffer_;  ///< Longer than what is written, so that most writes are plain stores.
  std::size_t written_ = 0;
  std::size_t depth_ = 0;
  std::size_t max_depth_;
  Issues issues_;
};

}  // namespace ferry::codec
