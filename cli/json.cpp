#include "json.hpp"

#include <set>
#include <vector>

#include <nlohmann/json.hpp>

namespace ferry::cli {
namespace {

using Json = nlohmann::json;
using Kind = JsonMember::Kind;

/// Follows the parser's events. It builds no document, so numbers keep their digits.
class Scanner final : public Json::json_sax_t {
 public:
  explicit Scanner(const MemberVisitor& visit) : visit_(visit) {}

  [[nodiscard]] std::optional<std::size_t> fault() const { return fault_; }

  bool null() override { return value(Kind::null); }
  bool boolean(bool truth) override { return value(Kind::boolean, truth ? "true" : "false"); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool string(string_t& text) override { return value(Kind::string, text); }
  bool number_integer(number_integer_t number) override {
    return value(Kind::number, std::to_string(number));
  }
  bool number_unsigned(number_unsigned_t number) override {
    return value(Kind::number, std::to_string(number));
  }
  bool number_float(number_float_t /*rounded*/, const string_t& text) override {
    // Data frames write the whole numbers of some columns as 7.0, which is still the key 7.
    const auto last = text.find_last_not_of('0');
    return value(Kind::number, text[last] == '.' ? std::string_view(text).substr(0, last) : text);
  }

  bool start_object(std::size_t /*size*/) override {
    value(Kind::object);
    if (!name_starts_.empty()) path_ += '.';
    name_starts_.push_back(path_.size());
    return true;
  }
  bool key(string_t& name) override {
    path_.replace(name_starts_.back(), std::string::npos, name);
    return true;
  }
  bool end_object() override {
    path_.resize(name_starts_.back());
    name_starts_.pop_back();
    if (!name_starts_.empty()) path_.pop_back();
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    value(Kind::array);
    ++open_arrays_;
    return true;
  }
  bool end_array() override {
    --open_arrays_;
    return true;
  }

  // The exception's own text quotes the payload.
  bool parse_error(std::size_t bytes_read, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    fault_ = bytes_read - 1;
    return false;
  }

 private:
  bool value(Kind kind, std::string_view text = {}) {
    if (name_starts_.empty()) return true;
    const std::string_view path = path_;
    visit_({path, path.substr(name_starts_.back()), name_starts_.size(), open_arrays_ > 0, kind,
            text});
    return true;
  }

  const MemberVisitor& visit_;
  std::string path_;
  std::vector<std::size_t> name_starts_;  ///< For each open object, where its names go in the path.
  std::size_t open_arrays_ = 0;
  std::optional<std::size_t> fault_;
};

}  // namespace

std::string json_string(std::string_view bytes) {
  return Json(bytes).dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

std::string json_object(const Headers& headers) {
  std::string members;
  std::set<std::string> names;
  for (const auto& header : headers) {
    const auto [name, first] = names.insert(json_string(header.name));
    if (first) members += (members.empty() ? "" : ",") + *name + ':' + json_string(header.value);
  }
  return '{' + members + '}';
}

std::optional<std::size_t> scan_json(std::string_view text, const MemberVisitor& visit) {
  // The parser would take a NUL for the end of the text.
  if (const auto nul = text.find('\0'); nul != std::string_view::npos) return nul;
  Scanner scanner(visit);
  Json::sax_parse(text, &scanner);
  return scanner.fault();
}

}  // namespace ferry::cli
