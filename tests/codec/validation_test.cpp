#include <map>

#include <gtest/gtest.h>

#include "codec/failures.hpp"

namespace ferry::test {
namespace {

struct Item {
  int quantity = 0;
};
BOOST_DESCRIBE_STRUCT(Item, (), (quantity))

void validate(const Item& item, Issues& issues) {
  if (item.quantity < 1) issues.add("quantity", "must be positive");
}

struct Gift : Item {};
BOOST_DESCRIBE_STRUCT(Gift, (Item), ())

struct Currency {
  std::string code;
};
BOOST_DESCRIBE_STRUCT(Currency, (), (code))

void validate(Currency& currency, Issues& /*issues*/) {
  std::erase(currency.code, ' ');
}

struct Basket {
  std::vector<Item> items;
  std::optional<Item> gift;
  std::optional<std::map<std::string, Item>> saved;
  std::optional<Currency> currency;
  std::optional<std::vector<Basket>> earlier;
};
BOOST_DESCRIBE_STRUCT(Basket, (), (items, gift, saved, currency, earlier))

void validate(const Basket& basket, Issues& issues) {
  if (basket.items.empty()) issues.add("holds nothing");
  if (basket.currency && basket.currency->code.size() != 3) {
    issues.add("currency.code", "must have three letters");
  }
}

struct DigitCodec {
  [[maybe_unused]] static constexpr std::string_view content_type = "application/x-digit";

  static std::string encode(const Item& item) { return std::to_string(item.quantity); }
  static void decode(std::string_view bytes, Item& item) { item.quantity = bytes.at(0) - '0'; }
};

TEST(Validation, AppliesAtEveryDepthAndReportsPaths) {
  EXPECT_EQ(decode_failure<Basket>(R"({"items":[{"quantity":1},{"quantity":1},{"quantity":0}],
                                       "gift":{"quantity":0},"saved":{"secret":{"quantity":0}},
                                       "currency":{"code":"E"},"earlier":[{"items":[]}]})"),
            "invalid: items[2].quantity: must be positive; gift.quantity: must be positive; "
            "saved{0}.quantity: must be positive; earlier[0]: holds nothing; "
            "currency.code: must have three letters");
}

TEST(Validation, ADerivedStructUsesItsBasesFunction) {
  EXPECT_EQ(decode_failure<Gift>(R"({"quantity":0})"), "invalid: quantity: must be positive");
}

TEST(Validation, SeesOnlyValuesThatWereReadInFull) {
  EXPECT_EQ(decode_failure<Basket>("{}"), "invalid: items: is missing");
}

TEST(Validation, NormalisesPartsBeforeTheWhole) {
  const auto basket = decode<Basket>(R"({"items":[{"quantity":1}],"currency":{"code":" EUR "}})");
  EXPECT_EQ(basket.currency->code, "EUR");
}

TEST(Validation, EncodingNormalisesACopy) {
  const Currency currency{" EUR "};
  EXPECT_EQ(encode(currency), R"({"code":"EUR"})");
  EXPECT_EQ(currency.code, " EUR ");
}

TEST(Validation, EncodingRefusesAnInvalidValue) {
  EXPECT_EQ(encode_failure(std::vector<Item>{{1}, {0}}), "invalid: [1].quantity: must be positive");
}

TEST(Validation, AppliesWithAnyCodec) {
  EXPECT_EQ((decode<Item, DigitCodec>("7").quantity), 7);
  EXPECT_EQ(encode<DigitCodec>(Item{7}), "7");
  EXPECT_THROW(static_cast<void>(decode<Item, DigitCodec>("0")), ValidationError);
  EXPECT_THROW(static_cast<void>(encode<DigitCodec>(Item{0})), ValidationError);
}

}  // namespace
}  // namespace ferry::test
