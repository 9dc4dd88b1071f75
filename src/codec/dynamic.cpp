#include <nlohmann/json.hpp>

#include <ferry/detail/shape.hpp>

#include "codec/element.hpp"
#include "codec/json_writer.hpp"

// nlohmann's own parser has no depth limit, and its writer turns NaN into null.

namespace ferry::codec {

void read_dynamic(const Element& element, nlohmann::json& value) {
  using Type = simdjson::dom::element_type;
  const auto from = element.value;
  switch (from.type()) {
    case Type::OBJECT:
      value = nlohmann::json::value_t::object;
      for (const auto [key, child] : simdjson::dom::object(from)) {
        read_dynamic({child}, value[std::string(key)]);
      }
      break;
    case Type::ARRAY:
      value = nlohmann::json::value_t::array;
      for (const auto child : simdjson::dom::array(from)) {
        read_dynamic({child}, value.emplace_back());
      }
      break;
    case Type::STRING:
      value = std::string_view(from);
      break;
    case Type::INT64:
      value = std::int64_t(from);
      break;
    case Type::UINT64:
      value = std::uint64_t(from);
      break;
    case Type::DOUBLE:
      value = double(from);
      break;
    case Type::BOOL:
      value = bool(from);
      break;
    default:
      value = nullptr;
  }
}

void write_dynamic(const nlohmann::json& value, Writer& writer) {
  using detail::Within;
  using Type = nlohmann::json::value_t;
  std::size_t count = 0;
  switch (value.type()) {
    case Type::object:
      writer.open('{');
      for (const auto& [key, child] : value.get_ref<const nlohmann::json::object_t&>()) {
        const Within within(writer.issues(), Within::Step::entry, count++);
        writer.key(key);
        write_dynamic(child, writer);
      }
      return writer.close('}');
    case Type::array:
      writer.open('[');
      for (const auto& child : value) {
        const Within within(writer.issues(), Within::Step::item, count++);
        writer.item();
        write_dynamic(child, writer);
      }
      return writer.close(']');
    case Type::string:
      return writer.text(value.get_ref<const std::string&>());
    case Type::number_integer:
      return writer.number(value.get<std::int64_t>());
    case Type::number_unsigned:
      return writer.number(value.get<std::uint64_t>());
    case Type::number_float:
      return writer.number(value.get<double>());
    case Type::boolean:
      return writer.boolean(value.get<bool>());
    case Type::null:
      return writer.null();
    case Type::binary:
    case Type::discarded:
      return writer.issues().add("has no JSON form");
  }
}

}  // namespace ferry::codec
