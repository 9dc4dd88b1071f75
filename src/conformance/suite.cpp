#include <algorithm>

#include <gtest/gtest.h>

#include "conformance/cases.hpp"
#include "conformance/trial.hpp"

namespace ferry::conformance {
namespace {

std::vector<Case> all_cases() {
  std::vector<Case> all;
  for (const auto group : {subscription_cases, message_cases, retry_cases, dead_letter_cases,
                           consumer_cases, topic_cases, scan_cases, handler_cases, mark_cases}) {
    std::ranges::copy(group(), std::back_inserter(all));
  }
  return all;
}

class CaseTest : public ::testing::Test {
 public:
  CaseTest(Case tested, std::function<Target()> make_target)
      : case_(tested), make_target_(std::move(make_target)) {}

 private:
  void SetUp() override {
    target_ = make_target_();
    if (IsSkipped() || HasFatalFailure()) return;
    ASSERT_TRUE(target_.driver) << "the target has no way to make a driver";

    const auto cases = all_cases();
    for (const auto& [name, why] : target_.skip) {
      ASSERT_NE(std::ranges::find(cases, name, &Case::name), cases.end())
          << "the target skips " << name << ", but no case has that name";
      if (name == case_.name) GTEST_SKIP() << why;
    }
  }

  void TestBody() override {
    try {
      Trial trial{target_};
      case_.run(trial);
    } catch (const Skipped& skipped) {
      GTEST_SKIP() << skipped.what();
    }
  }

  Case case_;
  std::function<Target()> make_target_;
  Target target_;
};

}  // namespace

Suite::Suite(const std::string& name, const std::function<Target()>& make_target) {
  for (const Case& tested : all_cases()) {
    ::testing::RegisterTest(name.c_str(), tested.name, nullptr, nullptr, __FILE__, __LINE__,
                            [=] { return new CaseTest(tested, make_target); });
  }
}

}  // namespace ferry::conformance
