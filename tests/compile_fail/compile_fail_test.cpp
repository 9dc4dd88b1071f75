#include <array>
#include <filesystem>
#include <fstream>

#include <gtest/gtest.h>

#include "rig/process.hpp"
#include "rig/scratch.hpp"

namespace ferry {
namespace {

constexpr std::array compilers{COMPILERS};
constexpr std::size_t max_lines = 24;

struct Case {
  std::string name{};
  std::vector<std::string> expected{};
  std::string code{};
};

std::vector<Case> read_cases() {
  std::vector<Case> cases;
  std::ifstream file(CASES_DIR "/cases.txt");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("== ")) {
      cases.push_back({.name = line.substr(3)});
    } else if (line.starts_with("? ")) {
      cases.back().expected.push_back(line.substr(2));
    } else if (!cases.empty()) {
      cases.back().code += line + '\n';
    }
  }
  return cases;
}

std::size_t count(std::string_view text, std::string_view part) {
  std::size_t found = 0;
  for (auto at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++found;
  return found;
}

class Compiler {
 public:
  explicit Compiler(std::string program) : program_(std::move(program)) {
    std::filesystem::copy(CASES_DIR "/prelude.hpp", prelude_);
  }

  /// Both compilers look for this file beside a header that `-include` names.
  rig::Finished precompile() const {
    return run({"-xc++-header", prelude_, "-o", prelude_ + ".gch"});
  }

  rig::Finished check(const Case& each) const {
    const auto source = scratch_.write("case.cpp", "void test() {\n" + each.code + "}\n");
    return run({"-fsyntax-only", "-include", prelude_, source});
  }

  /// The path of every header that the prelude includes.
  rig::Finished list_includes() const { return run({"-xc++", "-M", prelude_}); }

 private:
  /// Source lines are not shown, or an expected text could be found in them.
  rig::Finished run(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(),
                     {program_, "@" FLAGS_FILE,
                      clang_ ? "-fno-caret-diagnostics" : "-fno-diagnostics-show-caret"});
    return rig::run(arguments, {.env = {{"LC_ALL", "C"}}}, std::chrono::minutes(5));
  }

  std::string program_;
  bool clang_ = count(rig::run({program_, "--version"}).out, "clang") > 0;
  rig::ScratchDir scratch_;
  std::string prelude_ = scratch_.file("prelude.hpp");
};

class Mistakes : public testing::TestWithParam<const char*> {};

TEST_P(Mistakes, EachGivesOneShortErrorThatExplainsIt) {
  const Compiler compiler(GetParam());
  const auto prelude = compiler.precompile();
  ASSERT_EQ(prelude.status, 0) << prelude.err;

  const auto cases = read_cases();
  ASSERT_FALSE(cases.empty());
  for (const auto& each : cases) {
    const auto [status, out, errors] = compiler.check(each);
    SCOPED_TRACE(each.name + " gave:\n" + errors);
    EXPECT_EQ(status, each.expected.empty() ? 0 : 1);
    EXPECT_EQ(count(errors, " error: "), each.expected.empty() ? 0U : 1U);
    EXPECT_LE(count(errors, "\n"), max_lines);
    for (const auto& text : each.expected) EXPECT_GT(count(errors, text), 0U) << text;
  }
}

TEST(MainHeader, IncludesNoBrokerClientAsioLoggerOrJsonParser) {
  const auto [status, headers, errors] = Compiler(compilers.front()).list_includes();
  ASSERT_EQ(status, 0) << errors;
  ASSERT_GT(count(headers, "/ferry/publisher.hpp"), 0U);
  for (const auto* heavy :
       {"/boost/asio", "/spdlog/", "/fmt/", "/simdjson", "/nlohmann/json.hpp", "/sqlite3.h",
        "/amqp", "/librdkafka/", "/curl/", "/hiredis/", "/nats/", "/openssl/", "/ferry/drivers/"}) {
    EXPECT_EQ(count(headers, heavy), 0U) << heavy;
  }
}

INSTANTIATE_TEST_SUITE_P(Compilers, Mistakes, testing::ValuesIn(compilers));

}  // namespace
}  // namespace ferry
