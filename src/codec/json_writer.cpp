#include "codec/json_writer.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include <ferry/detail/shape.hpp>

#include "codec/common.hpp"
#include "core/text.hpp"

namespace ferry::codec {

inline char* Writer::room_for(std::size_t bytes) {
  constexpr std::size_t spare = 320;
  if (buffer_.size() - written_ < bytes) buffer_.resize(written_ + bytes + spare);
  return buffer_.data() + written_;
}

void Writer::raw(char byte) {
  *room_for(1) = byte;
  ++written_;
}

void Writer::raw(std::string_view bytes) {
  std::ranges::copy(bytes, room_for(bytes.size()));
  written_ += bytes.size();
}

template <class Number>
std::string_view Writer::digits(Number value) {
  constexpr std::size_t longest = 32;
  auto* first = room_for(longest);
  const std::string_view digits(first, std::to_chars(first, first + longest, value).ptr);
  written_ += digits.size();
  return digits;
}

template <class Real>
void Writer::real(Real value) {
  if (!std::isfinite(value)) return issues_.add("must be a finite number");
  // Written as an integer, -0 would lose its sign and 2^64 would be out of a reader's range.
  const auto marks_real = [](char digit) { return digit == '.' || digit == 'e'; };
  if (std::ranges::none_of(digits(value), marks_real)) raw(".0");
}

void Writer::number(std::int64_t value) {
  digits(value);
}

void Writer::number(std::uint64_t value) {
  digits(value);
}

void Writer::number(float value) {
  const auto start = written_;
  real(value);
  // Readers go through a double, and rounding twice can turn the shortest form into another float.
  double read = 0;
  std::from_chars(buffer_.data() + start, buffer_.data() + written_, read);
  if (!std::isfinite(value) || static_cast<float>(read) == value) return;
  written_ = start;
  real(static_cast<double>(value));
}

void Writer::number(double value) {
  real(value);
}

void Writer::escaped(char byte) {
  constexpr std::string_view special = "\"\\\n\r\t";
  constexpr std::string_view letters = "\"\\nrt";
  constexpr std::string_view hex = "0123456789abcdef";
  raw('\\');
  if (const auto at = special.find(byte); at != std::string_view::npos) return raw(letters[at]);
  raw("u00");
  raw(hex[byte / 16]);
  raw(hex[byte % 16]);
}

void Writer::text(std::string_view value) {
  raw('"');
  unsigned all_bits = 0;
  std::size_t plain_from = 0;
  for (std::size_t i = 0; i < value.size(); ++i) {
    const auto byte = static_cast<unsigned char>(value[i]);
    all_bits |= byte;
    if (byte >= ' ' && byte != '"' && byte != '\\') continue;
    raw(value.substr(plain_from, i - plain_from));
    escaped(value[i]);
    plain_from = i + 1;
  }
  raw(value.substr(plain_from));
  raw('"');
  if (all_bits >= 0x80 && !core::is_utf8(value)) issues_.add("is not valid UTF-8");
}

void Writer::open(char bracket) {
  ++depth_;
  raw(bracket);
}

void Writer::close(char bracket) {
  --depth_;
  raw(bracket);
}

void Writer::item() {
  // Not in `open`: the reader counts no level for an empty array or object.
  if (depth_ > max_depth_)
    throw ValidationError({Issue{"", "the payload " + too_deep(max_depth_)}});
  const char last = buffer_[written_ - 1];
  if (last != '[' && last != '{') raw(',');
}

void Writer::key(std::string_view name) {
  item();
  text(name);
  raw(':');
}

std::string Writer::finish() && {
  issues_.throw_if_any();
  buffer_.resize(written_);
  return std::move(buffer_);
}

namespace {

using detail::Shape;
using detail::Within;
using Kind = Shape::Kind;

void write(const Shape& shape, const void* value, Writer& writer);

std::uint64_t load_unsigned(const void* value, std::size_t size) {
  if (size == 8) return load<std::uint64_t>(value);
  if (size == 4) return load<std::uint32_t>(value);
  return size == 2 ? load<std::uint16_t>(value) : load<std::uint8_t>(value);
}

std::int64_t load_signed(const void* value, std::size_t size) {
  const auto unused_bits = 64 - 8 * size;
  return static_cast<std::int64_t>(load_unsigned(value, size) << unused_bits) >> unused_bits;
}

void write_enumeration(const Shape& shape, const void* value, Writer& writer) {
  const auto wanted = load_unsigned(value, shape.size);
  for (const auto& [name, bits] : shape.enumerators) {
    if (bits == wanted) return writer.text(name);
  }
  writer.issues().add("is not a described value of its enum");
}

void write_object(const Shape& shape, const void* value, Writer& writer) {
  writer.open('{');
  for (const auto& field : shape.fields) {
    const void* member = field.locate(const_cast<void*>(value));
    const bool empty = field.shape->kind == Kind::optional && field.shape->items(member).count == 0;
    // Left out, a defaulted field would be read back as its default.
    if (empty && !field.defaulted) continue;
    const Within within(writer.issues(), field.name);
    writer.key(field.name);
    write(*field.shape, member, writer);
  }
  writer.close('}');
}

void write_optional(const Shape& shape, const void* value, Writer& writer) {
  const auto [item, count] = shape.items(value);
  if (count == 0) return writer.null();
  write(*shape.item, item, writer);
}

void write_list(const Shape& shape, const void* value, Writer& writer) {
  const auto [first, count] = shape.items(value);
  writer.open('[');
  for (std::size_t i = 0; i < count; ++i) {
    const Within within(writer.issues(), Within::Step::item, i);
    writer.item();
    write(*shape.item, static_cast<const std::byte*>(first) + i * shape.item->size, writer);
  }
  writer.close(']');
}

void write_booleans(const std::vector<bool>& value, Writer& writer) {
  writer.open('[');
  for (const bool item : value) {
    writer.item();
    writer.boolean(item);
  }
  writer.close(']');
}

void write_map(const Shape& shape, const void* value, Writer& writer) {
  std::size_t count = 0;
  auto write_entry = [&](std::string_view key, const void* item) {
    const Within within(writer.issues(), Within::Step::entry, count++);
    writer.key(key);
    write(*shape.item, item, writer);
  };
  const Shape::Visit visit = [](void* context, std::string_view key, const void* item) {
    (*static_cast<decltype(write_entry)*>(context))(key, item);
  };
  writer.open('{');
  shape.for_each(value, visit, &write_entry);
  writer.close('}');
}

void write(const Shape& shape, const void* value, Writer& writer) {
  switch (shape.kind) {
    case Kind::boolean:
      return writer.boolean(load<bool>(value));
    case Kind::signed_integer:
      return writer.number(load_signed(value, shape.size));
    case Kind::unsigned_integer:
      return writer.number(load_unsigned(value, shape.size));
    case Kind::real:
      if (shape.size == sizeof(float)) return writer.number(load<float>(value));
      return writer.number(load<double>(value));
    case Kind::text:
      return writer.text(*static_cast<const std::string*>(value));
    case Kind::enumeration:
      return write_enumeration(shape, value, writer);
    case Kind::object:
      return write_object(shape, value, writer);
    case Kind::optional:
      return write_optional(shape, value, writer);
    case Kind::list:
      return write_list(shape, value, writer);
    case Kind::boolean_list:
      return write_booleans(*static_cast<const std::vector<bool>*>(value), writer);
    case Kind::map:
      return write_map(shape, value, writer);
    case Kind::dynamic:
      return shape.write(value, writer);
  }
}

}  // namespace
}  // namespace ferry::codec

std::string ferry::detail::write_json(const Shape& shape, const void* value, const Limits& limits) {
  codec::Writer writer(codec::max_depth(limits));
  codec::write(shape, value, writer);
  return std::move(writer).finish();
}
