#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "rig/broker.hpp"
#include "rig/process.hpp"
#include "rig/scratch.hpp"

namespace ferry {
namespace {

int lines_with(const std::string& output, const std::vector<std::string>& parts) {
  int count = 0;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    const auto in_line = [&](const auto& part) { return line.find(part) != std::string::npos; };
    if (std::ranges::all_of(parts, in_line)) ++count;
  }
  return count;
}

void expect_the_demo_to_work(const std::string& url) {
  const auto demo =
      rig::run({FERRY_DEMO_SCRIPT, FERRY_BIN_DIR},
               {.env = {{"FERRY_URL", url}, {"FERRY_LOG_LEVEL", {}}, {"FERRY_LOG_FORMAT", {}}}});
  SCOPED_TRACE(demo.out + demo.err);
  ASSERT_EQ(demo.status, 0);

  const std::vector<std::vector<std::string>> expected_once{
      {"charged", "order-1", "attempt=1"},
      {"charged", "order-2", "attempt=2"},
      {"charged", "order-4", "attempt=1"},
      {"refunded", "order-1"},
      {"  order-3  order.placed  max-attempts  3 ", "bank is down"},
      {"  order-5  order.placed  validation    1 ", "must be positive"},
      {"ferry dlq list demo-orders"}};
  for (const auto& parts : expected_once) EXPECT_EQ(lines_with(demo.out, parts), 1) << parts[0];
  EXPECT_EQ(lines_with(demo.out, {"charged"}), 3);
  EXPECT_EQ(lines_with(demo.out, {url}), 0) << "a URL may hold a password";
}

class Demo : public testing::TestWithParam<std::string> {};

TEST_P(Demo, RunsTwiceWithOnlyTheUrlSet) {
  const rig::ScratchDir folder;
  const auto url =
      GetParam() == "sqlite" ? "sqlite:" + folder.file("demo.db") : rig::Broker(GetParam()).url();
  expect_the_demo_to_work(url);
  expect_the_demo_to_work(url);
}

INSTANTIATE_TEST_SUITE_P(Drivers, Demo, testing::Values(FERRY_DRIVER_NAMES),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace ferry
