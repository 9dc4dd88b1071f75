#include <algorithm>
#include <fstream>

#include "cli/tool.hpp"

namespace ferry::cli {
namespace {

using namespace std::string_literals;

class Work : public Tool {
 protected:
  static Words working(Words flags, const std::string& script) {
    flags.insert(flags.begin(), {"work", "jobs", "--retry-delay", "1ms"});
    flags.insert(flags.end(), {"--", "bash", "-c", script});
    return flags;
  }

  /// Runs the tool until nothing is left, and returns what its commands printed.
  std::string finish(const Words& command) const {
    const rig::Process tool(command, here());
    EXPECT_TRUE(rig::eventually([&] { return !tool.running() || nothing_left(); }));
    tool.signal(SIGTERM);
    EXPECT_EQ(tool.wait(), 0) << tool.err();
    return tool.out();
  }

  std::string work(const std::string& script, Words flags = {}) const {
    return finish(ferry(working(std::move(flags), script)));
  }

  /// Waits for a command to write a process id to the file "pid".
  [[nodiscard]] pid_t written_id() const {
    EXPECT_TRUE(rig::eventually([&] { return folder.read("pid").ends_with('\n'); }));
    return std::stoi(folder.read("pid"));
  }

  static bool ends(pid_t id) {
    return rig::eventually([&] {
      std::string status;
      std::getline(std::ifstream("/proc/" + std::to_string(id) + "/stat"), status);
      return status.empty() || status.find(") Z ") != std::string::npos;
    });
  }

  void expect_no_attempt_spent() const { EXPECT_EQ(work("echo $FERRY_ATTEMPT"), "1\n"); }

  /// Neither it nor the process that it starts heeds SIGTERM.
  const std::string stubborn = "trap '' TERM; sleep 200 & echo $! >pid; wait";
};

TEST_F(Work, GivesTheCommandTheMessage) {
  const auto body = "\xFF\0 body\n"s;
  put({{.id = "m-1", .type = "$(t)", .key = "k 1", .body = body, .headers = {{"a", "\"b\""}}}});
  auto arguments = working({}, "cat; env | grep ^FERRY_ | grep -v ^FERRY_TEST | sort");
  EXPECT_EQ(finish(in_shell(R"(FERRY_ID=old FERRY_KEY_BASE64=old exec "$@")", arguments)),
            body + R"x(FERRY_ATTEMPT=1
FERRY_HEADERS={"a":"\"b\""}
FERRY_ID=m-1
FERRY_KEY=k 1
FERRY_QUEUE=jobs
FERRY_TYPE=$(t)
)x");
  EXPECT_TRUE(dead_letters().empty());
}

TEST_F(Work, RunsTheCommandDirectlyWithItsArgumentsUntouched) {
  put({{.body = "x"}});
  const rig::Process tool(ferry({"work", "jobs", "--", "sh", "-c", R"(printf '%s|' $PPID "$@" end)",
                                 "sh", "[a,b]", "", "--", "--help", "$HOME *"}),
                          here());
  ASSERT_TRUE(tool.wait_for_output("end|"));
  EXPECT_EQ(tool.out(), std::to_string(tool.id()) + "|[a,b]||--|--help|$HOME *|end|");
}

TEST_F(Work, ExitsWhenIdle) {
  put({{.body = "x"}});
  const auto result = run(working({"--exit-when-idle", "2s"}, "cat"));
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out, "x");
}

TEST_F(Work, TheExitCodeDecidesWhatBecomesOfAMessage) {
  put({{.id = "bad", .body = "echo no such account >&2; exit 65"},
       {.id = "failing", .body = "echo try $FERRY_ATTEMPT >&2; exit 3"},
       {.id = "flaky", .body = "test $FERRY_ATTEMPT = 2"},
       {.id = "killed", .body = "kill -KILL $$"}});
  work("source /dev/stdin", {"--attempts", "2"});

  Words letters;
  for (const auto& letter : dead_letters()) {
    letters.push_back(letter.message.id + ' ' + letter.reason + ' ' +
                      std::to_string(letter.attempts) + ' ' + letter.error);
  }
  std::ranges::sort(letters);
  EXPECT_EQ(letters, (Words{"bad non-retryable 1 exit 65: no such account",
                            "failing max-attempts 2 exit 3: try 2",
                            "killed max-attempts 2 signal 9 (Killed)"}));
}

TEST_F(Work, ALargeBodyMayBeReadOrIgnored) {
  const std::string body(4'000'000, 'x');
  put({{.type = "wc -c", .body = body}, {.type = "true", .body = body}});
  EXPECT_EQ(work("$FERRY_TYPE"), "4000000\n");
  EXPECT_TRUE(dead_letters().empty());
}

TEST_F(Work, AFloodOfOutputTakesNoMemoryAndItsEndIsTheError) {
  put({{.body = "x"}});
  const auto flood = "yes | head -c 200M | tee /dev/stderr; echo the end >&2; exit 65";
  const rig::Process tool(in_shell(R"(exec "$@" &>/dev/null)", working({}, flood)), here());
  ASSERT_TRUE(rig::eventually([&] { return nothing_left(); }));
  EXPECT_LT(peak_mebibytes(tool), 100U);
  EXPECT_TRUE(dead_letters().at(0).error.ends_with(R"(y\nthe end)"));
}

TEST_F(Work, ABackgroundProcessIsNeitherAwaitedNorKilled) {
  put({{.body = "x"}});
  work("(for _ in {1..2000}; do test -e go && break; sleep 0.05; done; echo $$ >pid) &");
  folder.write("go", "");
  EXPECT_GT(written_id(), 0);
}

TEST_F(Work, ConcurrentCommandsInheritNoDescriptorsOrSignalSettings) {
  put(std::vector<Envelope>(4));
  const auto script =
      "touch started.$$; until test $(ls started.* | wc -l) = 4; do sleep 0.05; done;"
      "ls -m /proc/self/fd";
  EXPECT_EQ(finish(in_shell(R"(exec "$@" 9</dev/null)", working({"--concurrency", "4"}, script))),
            "0, 1, 2, 3\n0, 1, 2, 3\n0, 1, 2, 3\n0, 1, 2, 3\n");  // The last is ls's own.

  put({{.body = "x"}});
  // Signals 32 and 33 are the C library's, which lets no program reset them.
  const auto none = R"(^Sig(Blk|Ign):\s0{7}[01][08]0{7}$)";
  EXPECT_EQ(finish(ferry({"work", "jobs", "--", "grep", "-cE", none, "/proc/self/status"})), "2\n");
}

TEST_F(Work, RunsUnderAParentThatClosedItsStreamsAndIgnoredChildren) {
  put({{.body = "x"}});
  finish(in_shell(R"(trap '' CHLD; exec "$@" <&- >&- 2>&-)", working({}, "cat >&2; exit 65")));
  EXPECT_EQ(dead_letters().at(0).error, "exit 65: x");
}

TEST_F(Work, FieldsThatNoVariableCanHoldHaveAClearOutcome) {
  put({{.type = "\xFF", .key = "a\0b"s, .headers = {{"h", "\0\xFF"s}, {"h", "again"}}},
       {.headers = {{"h", std::string(30'000, '\1')}}}});
  EXPECT_EQ(work(R"(echo "$FERRY_TYPE $FERRY_KEY $FERRY_KEY_BASE64 $FERRY_HEADERS")"),
            "\xFF"
            R"( a\x00b YQBi {"h":"\u0000\ufffd"})"
            "\n");
  EXPECT_TRUE(has(dead_letters().at(0).error, "FERRY_HEADERS would be 180008 bytes"));
}

TEST_F(Work, ATimeoutSendsSigtermAndFailsTheAttempt) {
  put({{.body = "x"}});
  // With so long a lease, no renewal wakes the consumer to notice the timeout.
  work("exec sleep 200", {"--timeout", "100ms", "--kill-after", "1h", "--attempts", "2", "--url",
                          url() + "?lease=1h"});
  const auto letter = dead_letters().at(0);
  EXPECT_EQ(letter.error, "timed out; signal 15 (Terminated)");
  EXPECT_EQ(letter.attempts, 2);
}

TEST_F(Work, ACommandThatIgnoresSigtermIsKilledWithItsGroup) {
  put({{.body = "x"}});
  work(stubborn, {"--timeout", "3s", "--kill-after", "50ms", "--attempts", "1"});
  EXPECT_EQ(dead_letters().at(0).error, "timed out; signal 9 (Killed)");
  EXPECT_TRUE(ends(written_id()));
}

TEST_F(Work, ATimeoutAlsoKillsChildrenThatLeftTheGroup) {
  put({{.body = "x"}});
  folder.write("stubborn", "trap '' TERM; echo $$ >$1; exec sleep 200");
  // The first gets a session of its own. The second gets a group, and loses its parent.
  work("setsid bash stubborn pid & (set -m; bash stubborn orphan &); wait",
       {"--timeout", "3s", "--attempts", "1"});
  EXPECT_TRUE(ends(written_id()));
  EXPECT_TRUE(ends(std::stoi(folder.read("orphan"))));
}

TEST_F(Work, ATracePassesThroughACommandToWhatItPublishes) {
  const std::string trace = "00-0af7651916cd43dd8448eb211c80319c-";
  put({{.type = "traced", .headers = {{"traceparent", trace + "b7ad6b7169203331-01"}}},
       {.type = "garbled", .headers = {{"traceparent", "$(nonsense)"}}}});
  const auto script = R"(echo $FERRY_TYPE ${TRACEPARENT:0:36}
                         test $FERRY_TYPE != traced || $TOOL publish jobs x --type next >/dev/null)";
  EXPECT_EQ(finish(in_shell(R"(TOOL=$1 TRACEPARENT=stale exec "$@")", working({}, script))),
            "traced " + trace + "\ngarbled\nnext " + trace + '\n');
}

TEST_F(Work, CtrlCLetsTheRunningCommandFinish) {
  put({{.body = "first"}, {.body = "second"}});
  const rig::Process tool(
      ferry(working({"--drain-timeout", "1h"},
                    "echo $$ >pid; until test -e go; do sleep 0.05; done; cat")),
      here());
  ASSERT_GT(written_id(), 0);
  ::kill(-tool.id(), SIGINT);  // A terminal signals the whole group.
  ASSERT_TRUE(rig::eventually([&] { return ready() == 1; }));
  folder.write("go", "");

  EXPECT_EQ(tool.wait(), 0);
  EXPECT_EQ(tool.out(), "first");
  EXPECT_EQ(take_bodies(), Words{"second"});
}

TEST_F(Work, TheEndOfADrainTerminatesThenKillsAndCostsNoAttempt) {
  put({{.body = "x"}});
  const rig::Process tool(
      ferry(working({"--drain-timeout", "10s"},
                    "trap 'echo TERM' TERM; echo $$ >pid; while :; do sleep 0.05; done")),
      here());
  const auto command = written_id();
  tool.signal(SIGTERM);
  EXPECT_EQ(tool.wait(), 75);
  EXPECT_EQ(tool.out(), "TERM\n");
  EXPECT_TRUE(ends(command));
  expect_no_attempt_spent();
}

TEST_F(Work, NothingOutlivesAKilledTool) {
  put({{.body = "x"}});
  const rig::Process tool(ferry(working({}, stubborn)), here());
  const auto grandchild = written_id();
  tool.signal(SIGKILL);
  EXPECT_TRUE(ends(grandchild));
}

TEST_F(Work, ACommandThatCannotRunExits78AndCostsNoAttempt) {
  put({{.body = "x"}});
  folder.write("plain", "#!/bin/sh\n");
  for (const auto& script : {folder.write("crlf", "#!/bin/sh\r\n"), folder.write("bare", "ls\n")}) {
    std::filesystem::permissions(script, std::filesystem::perms::owner_all);
  }
  const std::vector<std::pair<std::string, std::string>> commands{
      {"no-such-program", "cannot find \"no-such-program\" on the PATH"},
      {"./absent", "No such file"},
      {"./plain", "Permission denied"},
      {"./", "Is a directory"},
      {"./crlf", "LF line endings"},
      {"./bare", "must start with #!"}};
  for (const auto& [command, cause] : commands) {
    const auto result = run({"work", "jobs", "--attempts", "1", "--", command});
    EXPECT_EQ(result.status, 78) << command;
    EXPECT_TRUE(has(result.err, cause));
  }
  expect_no_attempt_spent();
}

TEST_F(Work, ATokenThatTheCommandQuotesIsMaskedEvenInPart) {
  put({{.headers = {{"Authorization", "Bearer 0123456789-s3cret-abcdefghij"}}}});
  const auto worked = run({"work", "jobs", "--exit-when-idle", "200ms", "--", "sh", "-c",
                           R"(echo "$FERRY_HEADERS" | cut -d - -f 1,2 >&2; exit 65)"});
  // What the command itself writes passes through, before this line of the log.
  EXPECT_FALSE(has(worked.err.substr(worked.err.find("dead-lettering")), "s3cret"));
  EXPECT_TRUE(has(dead_letters().at(0).error, "Bearer ***"));
}

}  // namespace
}  // namespace ferry::cli
