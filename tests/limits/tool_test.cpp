#include "cli/tool.hpp"

#include <csignal>

#include "limits/endless_server.hpp"
#include "rig/eventually.hpp"

namespace ferry::cli {
namespace {

class ToolLimits : public Tool {
 protected:
  /// The tool in 512 MiB of address space, after the start of a pipeline if there is one.
  static Words capped(Words arguments, const std::string& source = {}) {
    return in_shell("ulimit -v 524288 && export MALLOC_ARENA_MAX=1 && " + source + R"( exec "$@")",
                    std::move(arguments));
  }

  void expect_refused(const std::string& source, Words arguments, const std::string& error) const {
    const auto result = rig::run(capped(std::move(arguments), source + " |"), here());
    EXPECT_EQ(result.status, 65);
    EXPECT_TRUE(has(result.err, error));
  }

  /// The error of the one message that `work` dead-letters.
  [[nodiscard]] std::string error_after(Words arguments) const {
    const rig::Process tool(capped(std::move(arguments)), here());
    EXPECT_TRUE(rig::eventually([&] { return !tool.running() || nothing_left(); }));
    tool.signal(SIGTERM);
    EXPECT_EQ(tool.wait(), 0) << tool.err();
    return dead_letters().at(0).error;
  }
};

TEST_F(ToolLimits, AnEndlessBodyOrLine) {
  expect_refused("yes", {"publish", "jobs"}, "the body is longer than 16777216 bytes");
  expect_refused("cat /dev/zero", {"publish", "jobs", "--file", "-"},
                 "line 1: it is longer than 16777216 bytes");
}

TEST_F(ToolLimits, AnEndlessLineOfAnExport) {
  expect_refused(
      "cat /dev/zero",
      {"publish", "jobs", "--file", "-", "--format", "export", "--max-body-bytes", "1000"},
      "line 1: it is longer than 1054576 bytes");
}

TEST_F(ToolLimits, AVariableForACommand) {
  // JSON spends six bytes on each of these.
  put({{.headers = {{"h", std::string(30'000, '\x01')}}}});
  EXPECT_EQ(error_after({"work", "jobs", "--", "true"}),
            "FERRY_HEADERS would be 180008 bytes, past the limit of 128 KiB on a variable");
}

TEST_F(ToolLimits, TheEndlessBodyOfAnAnswer) {
  put({{}});
  const test::EndlessServer service("HTTP/1.1 400 Bad Request\r\n\r\n", "x");
  EXPECT_EQ(error_after({"work", "jobs", "--attempts", "1", "--http", service.url()}),
            "HTTP 400: " + std::string(800, 'x'));
}

TEST_F(ToolLimits, TheEndlessHeadersOfAnAnswer) {
  put({{}});
  const test::EndlessServer service("HTTP/1.1 200 OK\r\n", "X: " + std::string(99, 'x') + "\r\n");
  EXPECT_EQ(error_after({"work", "jobs", "--attempts", "1", "--http", service.url()}),
            "no answer from the service: its headers are longer than 256 KiB");
}

}  // namespace
}  // namespace ferry::cli
