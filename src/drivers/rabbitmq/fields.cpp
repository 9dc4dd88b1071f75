#include "drivers/rabbitmq/fields.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include <nlohmann/json.hpp>

namespace ferry::rabbitmq {
namespace {

using Json = nlohmann::ordered_json;

/// Starts a header's `native`. A table follows, whose one entry has no name.
constexpr char native_tag = 'r';
/// What a table spends on its length, and on an entry's name length, kind and value length.
constexpr std::size_t framing = 16;
/// Only the text stops at this depth: `native` keeps it all.
constexpr int deepest_shown = 32;

std::span<const amqp_table_entry_t> entries_of(const amqp_table_t& table) {
  return {table.entries, static_cast<std::size_t>(table.num_entries)};
}

amqp_field_value_t to_field(bool flag) {
  return {AMQP_FIELD_KIND_BOOLEAN, {.boolean = flag ? 1 : 0}};
}
amqp_field_value_t to_field(std::int64_t number) {
  return {AMQP_FIELD_KIND_I64, {.i64 = number}};
}
amqp_field_value_t to_field(double number) {
  return {AMQP_FIELD_KIND_F64, {.f64 = number}};
}
amqp_field_value_t to_field(std::string_view text) {
  return {AMQP_FIELD_KIND_UTF8, {.bytes = borrow(text)}};
}

Json to_json(const amqp_field_value_t& field, int depth);

Json to_json(const amqp_array_t& array, int depth) {
  Json json = Json::array();
  for (const auto& item : std::span(array.entries, array.num_entries)) {
    json.push_back(to_json(item, depth));
  }
  return json;
}

Json to_json(const amqp_table_t& table, int depth) {
  Json::object_t members;
  for (const auto& entry : entries_of(table)) {
    members.emplace_back(view(entry.key), to_json(entry.value, depth));
  }
  return members;
}

Json to_json(const amqp_field_value_t& field, int depth) {
  if (depth > deepest_shown) return nullptr;
  const auto& value = field.value;
  switch (field.kind) {
    case AMQP_FIELD_KIND_BOOLEAN:
      return value.boolean != 0;
    case AMQP_FIELD_KIND_I8:
      return value.i8;
    case AMQP_FIELD_KIND_U8:
      return value.u8;
    case AMQP_FIELD_KIND_I16:
      return value.i16;
    case AMQP_FIELD_KIND_U16:
      return value.u16;
    case AMQP_FIELD_KIND_I32:
      return value.i32;
    case AMQP_FIELD_KIND_U32:
      return value.u32;
    case AMQP_FIELD_KIND_I64:
      return value.i64;
    case AMQP_FIELD_KIND_U64:
    case AMQP_FIELD_KIND_TIMESTAMP:
      return value.u64;
    case AMQP_FIELD_KIND_F32:
      return value.f32;
    case AMQP_FIELD_KIND_F64:
      return value.f64;
    case AMQP_FIELD_KIND_DECIMAL:
      // Clients write the digits as a signed number.
      return static_cast<std::int32_t>(value.decimal.value) / std::pow(10, value.decimal.decimals);
    case AMQP_FIELD_KIND_UTF8:
    case AMQP_FIELD_KIND_BYTES:
      return view(value.bytes);
    case AMQP_FIELD_KIND_ARRAY:
      return to_json(value.array, depth + 1);
    case AMQP_FIELD_KIND_TABLE:
      return to_json(value.table, depth + 1);
    default:
      return nullptr;
  }
}

std::string to_text(const amqp_field_value_t& field) {
  if (field.kind == AMQP_FIELD_KIND_BYTES) return std::string(view(field.value.bytes));
  if (field.kind == AMQP_FIELD_KIND_VOID) return {};
  return to_json(field, 0).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string to_native(const amqp_field_value_t& field, std::size_t size_bound) {
  thread_local std::string buffer;
  buffer.resize(std::max(buffer.size(), size_bound + framing));
  amqp_table_entry_t entry{borrow(""), field};
  amqp_table_t table{1, &entry};
  std::size_t size = 0;
  if (amqp_encode_table(writable(buffer), &table, &size) < 0) return {};
  return std::string(1, native_tag).append(buffer, 0, size);
}

}  // namespace

void Table::add(std::string_view name, amqp_field_value_t value, std::size_t value_size) {
  entries_.push_back({borrow(name), value});
  size_bound_ += name.size() + value_size + framing;
}

void Table::add(const Arguments& arguments) {
  for (const auto& [name, value] : arguments) {
    const auto* text = std::get_if<std::string>(&value);
    add(name, std::visit([](const auto& held) { return to_field(held); }, value),
        text != nullptr ? text->size() : 0);
  }
}

void Table::add_text(std::string_view name, std::string_view text) {
  add(name, to_field(text), text.size());
}

void Table::add_table(std::string_view name, Table& table) {
  add(name, {AMQP_FIELD_KIND_TABLE, {.table = table.get()}}, table.size_bound());
}

void Table::add_header(std::string_view name, const Headers::Entry& header) {
  amqp_table_t table{};
  std::size_t offset = 1;
  const bool typed = header.native.starts_with(native_tag) &&
                     amqp_decode_table(borrow(header.native), pool_.get(), &table, &offset) >= 0 &&
                     table.num_entries == 1;
  if (typed) return add(name, table.entries->value, header.native.size());
  add_text(name, header.value);
}

std::optional<std::string_view> Table::repeated_name() const {
  const auto name_of = [](const amqp_table_entry_t& entry) { return view(entry.key); };
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    const std::string_view name = name_of(*entry);
    if (std::ranges::find(entries_.begin(), entry, name, name_of) != entry) return name;
  }
  return std::nullopt;
}

Headers::Entry to_header(const amqp_table_entry_t& entry, std::size_t size_bound) {
  std::string name(view(entry.key));
  if (entry.value.kind == AMQP_FIELD_KIND_UTF8) {
    return {std::move(name), std::string(view(entry.value.value.bytes))};
  }
  return {std::move(name), to_text(entry.value), to_native(entry.value, size_bound)};
}

std::string_view find_text(const amqp_table_t& table, std::string_view name) {
  for (const auto& [key, field] : entries_of(table)) {
    if (view(key) == name && field.kind == AMQP_FIELD_KIND_UTF8) return view(field.value.bytes);
  }
  return {};
}

}  // namespace ferry::rabbitmq
