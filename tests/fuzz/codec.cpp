#include <map>

#include <nlohmann/json.hpp>
#define ZLIB_CONST
#include <zlib.h>

#include <ferry/codec.hpp>
#include <ferry/log.hpp>

#include "core/base64.hpp"
#include "core/text.hpp"
#include "fuzz/target.hpp"

namespace ferry::fuzz {
namespace {

using namespace std::string_literals;

enum class Size : std::int8_t { small = -1, large = 1 };
BOOST_DESCRIBE_ENUM(Size, small, large)

struct Parcel {
  std::string id{};
  std::optional<std::int8_t> i8{};
  std::optional<std::uint16_t> u16{};
  std::optional<std::int64_t> i64{};
  std::optional<std::uint64_t> u64{};
  std::optional<float> f32{};
  std::optional<double> f64{};
  std::optional<Size> size{};
  std::optional<std::vector<bool>> flags{};
  std::optional<std::map<std::string, std::vector<int>>> table{};
  std::optional<std::vector<Parcel>> inner{};

  bool operator==(const Parcel&) const = default;
};
BOOST_DESCRIBE_STRUCT(Parcel, (), (id, i8, u16, i64, u64, f32, f64, size, flags, table, inner))

nlohmann::json read_by_nlohmann(std::string_view text) {
  return nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
}

void fuzz_typed_json(std::string_view text) {
  const auto parcel = unless<NonRetryable>([&] { return decode<Parcel>(text); });
  if (!parcel) return;
  const auto written = encode(*parcel);
  require(decode<Parcel>(written) == *parcel, "a value comes back as it was written");

  const auto given = read_by_nlohmann(text);
  const auto kept = read_by_nlohmann(written);
  require(given.is_object() && kept.is_object(), "another parser takes both texts");
  for (const auto& [name, value] : kept.items()) {
    const bool may_lose_detail = name == "f32" || name == "inner";
    require(may_lose_detail || given.at(name) == value, "a field has the value that was given");
  }
}

void fuzz_dynamic_json(std::string_view text) {
  const auto expected = read_by_nlohmann(text);
  nlohmann::json value;
  try {
    value = decode<nlohmann::json>(text);
  } catch (const DecodeError& error) {
    // nlohmann rounds a huge integer, and takes a NUL for the end of the text.
    require(expected.is_discarded() || contains(error.what(), "json_depth") ||
                contains(error.what(), "64 bits") || contains(text, "\0"s),
            "valid JSON is refused only past a limit");
    return;
  }
  require(!expected.is_discarded() && value == expected, "another parser reads the same value");
  require(decode<nlohmann::json>(encode(value)) == value, "a value comes back as it was written");
}

std::string gzip(std::string_view plain) {
  constexpr int smallest_window = 9;
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, 16 + smallest_window, 1, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  require(deflate(&stream, Z_FINISH) == Z_STREAM_END, "zlib compresses the input");
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

void fuzz_body(std::string_view input) {
  const Limits limits{.body_bytes = 100};
  Envelope message;
  message.content_type = take_part(input);
  message.content_encoding = take_part(input);
  message.body = input;
  try {
    const auto text = decode<std::string>(message, limits);
    require(text.size() <= limits.body_bytes && core::is_utf8(text), "a text is short UTF-8");
  } catch (const DecodeError& error) {
    require(printable(error.what()) == error.what(), "an error is fit for a log");
  }

  const Envelope packed{.body = gzip(input), .content_encoding = "gzip"};
  const auto bytes =
      unless<DecodeError>([&] { return decode<std::string, BytesCodec>(packed, limits); });
  require(input.size() > limits.body_bytes ? !bytes : bytes == input,
          "gzip is undone, up to the limit");
}

void fuzz_text(std::string_view bytes) {
  const auto shown = printable(bytes);
  const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7F; };
  require(core::is_utf8(shown) && std::ranges::none_of(shown, is_control), "a text is printable");
  require(printable(shown) == shown, "what is printable stays as it is");
  require(core::is_utf8(core::truncate(shown, bytes.size() / 2)), "no character is cut in two");

  const auto dumped =
      unless<nlohmann::json::type_error>([&] { return nlohmann::json(bytes).dump(); });
  require(core::is_utf8(bytes) == dumped.has_value(), "nlohmann agrees on what is UTF-8");

  require(core::from_base64(core::to_base64(bytes)) == bytes, "base64 is undone");
  if (const auto decoded = core::from_base64(bytes)) {
    // The last digit may have spare bits.
    const auto digits = bytes.substr(0, bytes.find('='));
    require(decoded->size() == digits.size() * 3 / 4 &&
                core::to_base64(*decoded).starts_with(digits.substr(0, digits.size() - 1)),
            "every digit of base64 counts");
  }
}

}  // namespace

Targets codec_targets() {
  const std::vector<std::string> json{
      R"({"id":"a\n\u00e9\ud83d\ude00","i8":-128,"u16":6.5e4,"size":"small","other":[null,{}]})",
      R"({"id":"","i64":-9223372036854775808,"u64":18446744073709551615,"f64":5e-324})",
      R"({"id":"é","flags":[true,false],"table":{"a":[1,2.0],"":[]},"f32":3.4028235e38})",
      R"({"id":"","f32":7.0385307e-26,"f64":-0.0})",
      "\xEF\xBB\xBF"s + R"({"id":"a","inner":[{"id":"b","inner":[{"id":"c","i8":null}]}]})",
      std::string(129, '[') + std::string(129, ']')};
  return {{"typed_json", fuzz_typed_json, json},
          {"dynamic_json", fuzz_dynamic_json, json},
          {"body",
           fuzz_body,
           {parts({"text/plain; charset=\"ISO-8859-1\"", "identity", "caf\xE9"}),
            parts({"a/b; v=1; charset=utf-16", "", "\xFF\xFEx\0y\0"s}),
            parts({"", "gzip:UTF-8", gzip("one") + gzip(std::string(90, 'a'))}),
            parts({"a/b;charset=Shift_JIS", "binary, shift_jis", "\x93\xFA"})}},
          {"text", fuzz_text, {"é€😀\t\x7F\xC2\x85", "\xED\xA0\x80\xF4\x90\x80\x80", "QUJDRA=="}}};
}

}  // namespace ferry::fuzz
