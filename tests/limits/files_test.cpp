#include <ferry/bindings_file.hpp>
#include <ferry/sealing.hpp>

#include "limits/capped.hpp"

namespace ferry::test {
namespace {

void expect_bindings_refused(const std::string& toml, const std::string& error) {
  expect_capped([&] { return std::to_string(parse_bindings(toml).consumers.size()); }, error);
}

TEST(FileLimits, AnEndlessFileIsNotReadToItsEnd) {
  expect_capped([] { return read_keys("/dev/zero").front().id; },
                "is larger than the limit of 65536 bytes");
  expect_capped([] { return std::to_string(read_bindings("/dev/zero").consumers.size()); },
                "is larger than the limit of 1048576 bytes");
}

TEST(FileLimits, ALineOfBindings) {
  expect_bindings_refused(repeated("a.", 500'000) + "a = 1",
                          "bindings:1: the line is longer than the limit of 4096 bytes");
}

TEST(FileLimits, KeysThatNestOverManyLinesDoNotOverflowTheStack) {
  const auto key = repeated("a.", 2000) + "a = ";
  const std::string error = "the keys up to here have more parts than the limit of 4096";
  expect_bindings_refused(repeated(key + "[\n{", 120) + repeated("}]", 120), error);
  expect_bindings_refused(repeated(key + "{ s = '''\n''', ", 250) + "a = 1" + repeated("}", 250),
                          error);
}

TEST(FileLimits, OrdinaryDotsAreNotTakenForNesting) {
  std::string toml;
  for (int number = 0; number < 3000; ++number) {
    toml += "# " + std::string(70, '.') + "\nconsumers.'a.b." + std::to_string(number) +
            "'.retry = { factor = 1.5, delay = '0.5s' }\n";
  }
  EXPECT_EQ(parse_bindings(toml).consumers.size(), 3000U);
}

}  // namespace
}  // namespace ferry::test
