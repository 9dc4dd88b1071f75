#include "rig/broker.hpp"

#include <cctype>
#include <cstdlib>
#include <stdexcept>

#include <gtest/gtest.h>

#include "rig/process.hpp"

namespace ferry::rig {
namespace {

std::string env(const std::string& variable) {
  const char* value = std::getenv(variable.c_str());
  return value != nullptr ? value : "";
}

std::string variable_for(std::string broker, const char* suffix) {
  for (char& letter : broker) letter = static_cast<char>(std::toupper(letter));
  return "FERRY_TEST_" + broker + suffix;
}

void report_missing(const std::string& variable) {
  const auto advice =
      variable + " is not set. Run: ./dev brokers up && eval \"$(./dev brokers env)\"";
  if (env("CI") == "true") FAIL() << advice;
  GTEST_SKIP() << advice;
}

}  // namespace

std::string require_env(const std::string& variable) {
  if (auto value = env(variable); !value.empty()) return value;
  report_missing(variable);
  // GoogleTest takes this exception to mean that the test's result is already recorded.
  throw testing::AssertionException{{testing::TestPartResult::kSkip, __FILE__, __LINE__, ""}};
}

std::string tls_file(const std::string& name) {
  return require_env("FERRY_TEST_TLS_DIR") + '/' + name;
}

std::string python() {
  return require_env("FERRY_TEST_PYTHON");
}

Broker::Broker(std::string name)
    : name_{std::move(name)}, url_{require_env(variable_for(name_, "_URL"))} {}

Broker::~Broker() {
  try {
    if (disturbed_) start();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
}

std::string Broker::tls_url() const {
  return require_env(variable_for(name_, "_TLS_URL"));
}

void Broker::start() {
  control("start");
  disturbed_ = false;
}

void Broker::disturb(const std::string& action) {
  disturbed_ = true;
  control(action);
}

std::string Broker::control(const std::string& action,
                            const std::vector<std::string>& arguments) const {
  std::vector<std::string> command{FERRY_DEV_SCRIPT, "brokers", action, name_};
  command.insert(command.end(), arguments.begin(), arguments.end());
  // Longer than the script's own deadlines, whose messages say more.
  auto finished = run(std::move(command), {}, std::chrono::minutes{5});
  if (finished.status != 0) {
    throw std::runtime_error{"./dev brokers " + action + ' ' + name_ + " failed:\n" + finished.out +
                             finished.err};
  }
  return std::move(finished.out);
}

}  // namespace ferry::rig
