#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <random>
#include <unordered_map>

#include <gtest/gtest.h>

#include "codec/failures.hpp"

namespace ferry::test {
namespace {

enum class Colour : std::uint64_t { red = 0, green = ~std::uint64_t{0} };
BOOST_DESCRIBE_ENUM(Colour, red, green)

struct Sample {
  std::int8_t tiny = 0;
  std::uint16_t small = 0;
  std::int32_t medium = 0;
  long long large = 0;
  std::uint64_t huge = 0;
  float single = 0;
  double real = 0;
  std::string text{};
  std::optional<Colour> colour{};
  std::vector<bool> flags{};
  std::vector<std::optional<bool>> answers{};
  std::unordered_map<std::string, std::map<std::string, int>> table{};
  std::vector<Sample> children{};

  bool operator==(const Sample&) const = default;
};
BOOST_DESCRIBE_STRUCT(Sample, (),
                      (tiny, small, medium, large, huge, single, real, text, colour, flags, answers,
                       table, children))

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random_(seed) {}

  std::size_t below(std::size_t bound) { return random_() % bound; }

  template <class Real, class Bits>
  Real finite() {
    const auto value = std::bit_cast<Real>(static_cast<Bits>(random_()));
    return std::isfinite(value) ? value : 0;
  }

  std::string text() {
    static constexpr std::array pieces{"\"", "\\", "[", "{", "é", "€", "😀", "plain"};
    std::string text;
    for (auto left = below(12); left > 0; --left) {
      text += below(2) == 0 ? pieces[below(pieces.size())]
                            : std::string(1, static_cast<char>(below(128)));
    }
    return text;
  }

  Sample sample(int depth) {
    Sample value{.tiny = static_cast<std::int8_t>(random_()),
                 .small = static_cast<std::uint16_t>(random_()),
                 .medium = static_cast<std::int32_t>(random_()),
                 .large = static_cast<long long>(random_()),
                 .huge = random_(),
                 .single = finite<float, std::uint32_t>(),
                 .real = finite<double, std::uint64_t>(),
                 .text = text()};
    if (below(3) > 0) value.colour = below(2) == 0 ? Colour::red : Colour::green;
    for (auto left = below(4); left > 0; --left) value.flags.push_back(below(2) == 0);
    value.answers.resize(below(10) == 0 ? below(500) : 2);
    for (auto& answer : value.answers) {
      if (below(3) > 0) answer = below(2) == 0;
    }
    for (auto left = below(3); left > 0; --left) value.table[text()][text()] = value.medium;
    for (auto left = below(depth + 1); left > 0; --left) {
      value.children.push_back(sample(depth - 1));
    }
    return value;
  }

 private:
  std::mt19937_64 random_;
};

TEST(RoundTrip, AnyValueComesBackEqual) {
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    const auto value = Generator(seed).sample(3);
    ASSERT_TRUE(decode<Sample>(encode(value)) == value) << "seed " << seed;
  }
}

TEST(RoundTrip, DoublesComeBackBitForBit) {
  Generator generator(1);
  for (int i = 0; i < 100'000; ++i) {
    auto value = generator.finite<double, std::uint64_t>();
    // Few random bit patterns are of an everyday size.
    if (int exponent = 0; i % 2 == 0) value = std::ldexp(std::frexp(value, &exponent), i % 80);
    const auto text = encode(value);
    ASSERT_EQ(std::bit_cast<std::uint64_t>(decode<double>(text)),
              std::bit_cast<std::uint64_t>(value))
        << text;
  }
}

TEST(RoundTrip, DamagedInputIsRefusedOrReadConsistently) {
  int refused = 0;
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    Generator generator(seed);
    auto text = encode(generator.sample(1));
    text[generator.below(text.size())] = static_cast<char>(generator.below(256));
    if (decode_failure<Sample>(text) != "none") {
      ++refused;
      continue;
    }
    const auto value = decode<Sample>(text);
    ASSERT_TRUE(decode<Sample>(encode(value)) == value) << "seed " << seed;
  }
  EXPECT_GT(refused, 1000);
  EXPECT_LT(refused, 2000);
}

TEST(RoundTrip, AFloatWhoseShortestFormRoundsToItsNeighbourThroughADouble) {
  const std::vector<float> values{7.0385307e-26F, -7.0385307e-26F, 7.0385313e-26F};
  EXPECT_EQ(decode<std::vector<float>>(encode(values)), values);
  EXPECT_EQ(encode(std::vector{0.1F}), "[0.1]");
}

}  // namespace
}  // namespace ferry::test
