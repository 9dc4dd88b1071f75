#include <cmath>
#include <limits>
#include <map>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "codec/failures.hpp"

namespace ferry::test {
namespace {

enum class Speed : std::int8_t { slow = -1, fast = 7 };
BOOST_DESCRIBE_ENUM(Speed, slow, fast)

struct Line {
  std::string sku;
  int quantity = 0;
};
BOOST_DESCRIBE_STRUCT(Line, (), (sku, quantity))

struct Identified {
  std::string id;
};
BOOST_DESCRIBE_STRUCT(Identified, (), (id))

struct Order : Identified {
  std::vector<Line> items;
  std::optional<Speed> speed;
};
BOOST_DESCRIBE_STRUCT(Order, (Identified), (items, speed))

struct Settings {
  int priority = 5;
  std::optional<int> limit = 10;
  std::optional<int> note = 1;
  std::vector<int> ports = {80, 443};
};
BOOST_DESCRIBE_STRUCT(Settings, (), (priority, limit, note, ports))

struct Tree {
  std::vector<Tree> children;
};
BOOST_DESCRIBE_STRUCT(Tree, (), (children))

struct Open {
  nlohmann::json extra;
};
BOOST_DESCRIBE_STRUCT(Open, (), (extra))

}  // namespace
}  // namespace ferry::test

template <>
inline constexpr bool ferry::defaulted<&ferry::test::Settings::priority> = true;
template <>
inline constexpr bool ferry::defaulted<&ferry::test::Settings::limit> = true;
template <>
inline constexpr bool ferry::defaulted<&ferry::test::Settings::ports> = true;

namespace ferry::test {
namespace {

constexpr std::string_view order =
    R"({"id":"a","items":[{"sku":"k","quantity":2}],"speed":"slow"})";

std::string nested_arrays(std::size_t depth) {
  return std::string(depth, '[') + "1" + std::string(depth, ']');
}

TEST(Json, ReadsAndWritesInheritedNestedAndEnumFields) {
  const auto value = decode<Order>(order);
  EXPECT_EQ(value.id, "a");
  ASSERT_EQ(value.items.size(), 1U);
  EXPECT_EQ(value.items[0].sku, "k");
  EXPECT_EQ(value.items[0].quantity, 2);
  EXPECT_EQ(value.speed, Speed::slow);
  EXPECT_EQ(encode(value), order);
}

TEST(Json, IgnoresAByteOrderMarkLayoutFieldOrderAndUnknownFields) {
  const auto* untidy =
      "\xEF\xBB\xBF{\r\n \"speed\": \"slow\", \"new\": {\"id\": 1},\r\n"
      " \"items\": [{\"quantity\": 2.0, \"sku\": \"\\u006b\"}], \"id\": \"a\"}\r\n";
  EXPECT_EQ(encode(decode<Order>(untidy)), order);
}

TEST(Json, ReportsEveryIssueWithItsPathAndNoValue) {
  EXPECT_EQ(decode_failure<Order>(R"({"items":[{"sku":"k","quantity":1},null,
                                      {"sku":4242,"quantity":"secret"},{}],"speed":"secret"})"),
            "invalid: items[1]: must be an object, not null; "
            "items[2].sku: must be a string, not a number; "
            "items[2].quantity: must be an integer, not a string; "
            "items[3].sku: is missing; items[3].quantity: is missing; "
            "speed: must be one of slow, fast; id: is missing");
  EXPECT_EQ(decode_failure<Order>("[]"), "invalid: must be an object, not an array");
}

TEST(Json, KeepsAMapsKeysOutOfPaths) {
  using Prices = std::map<std::string, int>;
  EXPECT_EQ(decode_failure<Prices>(R"({"a":1,"secret":true})"),
            "invalid: {1}: must be an integer, not a boolean");
}

TEST(Json, RefusesARepeatedFieldOrKey) {
  using Prices = std::map<std::string, int>;
  EXPECT_EQ(decode_failure<Line>(R"({"sku":"k","quantity":1,"quantity":9})"),
            "invalid: quantity: is given twice");
  EXPECT_EQ(decode_failure<Prices>(R"({"a":1,"a":2})"), "invalid: {1}: repeats an earlier key");
}

TEST(Json, BoundsTheNumberOfIssues) {
  try {
    static_cast<void>(decode<std::vector<Line>>(encode(std::vector<int>(10'000))));
    FAIL() << "numbers were read as lines";
  } catch (const ValidationError& error) {
    ASSERT_EQ(error.issues().size(), 101U);
    EXPECT_EQ(error.issues()[99].path, "[99]");
    EXPECT_EQ(error.issues().back().message, "there are more issues than these 100");
  }
}

TEST(Json, AMissingFieldKeepsItsInitialValueOnlyIfDefaulted) {
  EXPECT_EQ(encode(decode<Settings>("{}")), R"({"priority":5,"limit":10,"ports":[80,443]})");
  const auto* given = R"({"priority":0,"limit":null,"note":3,"ports":[]})";
  EXPECT_EQ(encode(decode<Settings>(given)), given);
  EXPECT_EQ(decode_failure<Settings>(R"({"priority":null})"),
            "invalid: priority: must be an integer, not null");
}

TEST(Json, IntegersAreExactOrRefused) {
  EXPECT_EQ(decode<std::int64_t>("-9223372036854775808"), std::numeric_limits<std::int64_t>::min());
  EXPECT_EQ(decode<std::uint64_t>("18446744073709551615"), ~std::uint64_t{0});
  EXPECT_EQ(decode<std::int8_t>("-128"), -128);
  EXPECT_EQ(decode<int>("1e3"), 1000);

  EXPECT_EQ(decode_failure<std::int8_t>("128"), "invalid: must be an integer from -128 to 127");
  for (const auto* text : {"-1", "-1.0", "65536", "1.5", "1e300"}) {
    EXPECT_EQ(decode_failure<std::uint16_t>(text), "invalid: must be an integer from 0 to 65535");
  }
  for (const auto* text : {"9223372036854775808", "9007199254740993.0"}) {
    EXPECT_TRUE(decode_failure<std::int64_t>(text).starts_with("invalid: must be an integer from"));
  }
}

TEST(Json, RealsKeepTheirSignAndSize) {
  EXPECT_EQ(encode(std::vector{0.1, -0.0, 0x1p64, 5e-324}),
            "[0.1,-0.0,18446744073709551616.0,5e-324]");
  EXPECT_TRUE(std::signbit(decode<double>("-0.0")));
  EXPECT_EQ(decode<double>("3"), 3.0);
  EXPECT_EQ(encode(0.1F), "0.1");
  constexpr auto largest = std::numeric_limits<float>::max();
  EXPECT_EQ(decode<float>(encode(largest)), largest);
  EXPECT_EQ(decode_failure<float>("1e39"), "invalid: is too large for a float");
}

TEST(Json, MalformedInputIsADecodeErrorWithNoValue) {
  for (const std::string text : {"", " ", "\xEF\xBB\xBF", "secret", R"({"id":"secret)", "{} {}",
                                 "[1,]", "NaN", "[1e999]", "\"\xFF\"", R"("\ud800")"}) {
    const auto failure = decode_failure<nlohmann::json>(text);
    EXPECT_TRUE(failure.starts_with("decode: the body is")) << text << " gave " << failure;
    EXPECT_EQ(failure.find("secret"), std::string::npos);
  }
}

TEST(Json, RefusesToWriteWhatJsonCannotHold) {
  EXPECT_EQ(encode_failure(std::vector{1.0, std::nan(""), -HUGE_VAL}),
            "invalid: [1]: must be a finite number; [2]: must be a finite number");
  EXPECT_EQ(encode_failure(Order{{"\xC3"}, {{"\xED\xA0\x80", 1}}, Speed{3}}),
            "invalid: id: is not valid UTF-8; items[0].sku: is not valid UTF-8; "
            "speed: is not a described value of its enum");
  EXPECT_EQ(encode_failure(Open{{{"a", {1, std::nan("")}}}}),
            "invalid: extra{0}[1]: must be a finite number");
  EXPECT_EQ(encode_failure(nlohmann::json::binary({1})), "invalid: has no JSON form");
}

TEST(Json, EscapesText) {
  EXPECT_EQ(encode<JsonCodec>(std::string("\"\\\n\x1F\0é[", 8)), R"("\"\\\n\u001f\u0000é[")");
}

TEST(Json, HonoursTheDepthLimit) {
  EXPECT_EQ(decode_failure<nlohmann::json>(nested_arrays(128)), "none");
  const std::string too_deep = "is nested deeper than the limit of 128 (Limits::json_depth)";
  EXPECT_EQ(decode_failure<nlohmann::json>(nested_arrays(129)), "decode: the body " + too_deep);
  EXPECT_EQ(decode_failure<Tree>(nested_arrays(1'000'000)), "decode: the body " + too_deep);

  const auto deep = decode<nlohmann::json>(nested_arrays(129), {.json_depth = 129});
  EXPECT_EQ(encode_failure(deep), "invalid: the payload " + too_deep);
  EXPECT_EQ(encode(deep, {.json_depth = 129}), nested_arrays(129));
  EXPECT_NE(decode_failure<nlohmann::json>(nested_arrays(3), {.json_depth = 2}), "none");
  EXPECT_EQ(decode_failure<nlohmann::json>("[1]", {.json_depth = ~std::size_t{0}}), "none");
}

TEST(Json, WhatIsReadAtTheDepthLimitCanBeWritten) {
  const Limits limits{.json_depth = 1};
  EXPECT_EQ(encode(decode<nlohmann::json>("[[],{}]", limits), limits), "[[],{}]");
}

TEST(Json, ReadsRecursiveTypes) {
  const auto* text = R"({"children":[{"children":[{"children":[]}]},{"children":[]}]})";
  EXPECT_EQ(encode(decode<Tree>(text)), text);
}

TEST(Json, ReadsAndWritesDynamicValues) {
  const auto* text = R"({"extra":{"a":[-1,18446744073709551615,0.5,true,null,"é"],"b":{}}})";
  const auto value = decode<Open>(text);
  EXPECT_EQ(value.extra, nlohmann::json::parse(text)["extra"]);
  EXPECT_EQ(encode(value), text);
}

}  // namespace
}  // namespace ferry::test
