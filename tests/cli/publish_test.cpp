#include <array>
#include <fstream>

#include <fcntl.h>
#include <sys/stat.h>

#include <ferry/connection.hpp>

#include "cli/tool.hpp"

namespace ferry::cli {
namespace {

using namespace std::string_literals;

class Publish : public Tool {
 protected:
  [[nodiscard]] rig::Finished publish_lines(const std::string& contents, Words flags = {}) const {
    folder.write("in.jsonl", contents);
    flags.insert(flags.begin(), {"publish", "jobs", "--file", "in.jsonl"});
    return run(flags);
  }

  /// The writing end of the named pipe "pipe". Opening it does not wait for a reader.
  [[nodiscard]] std::fstream open_pipe() const {
    EXPECT_EQ(::mkfifo(folder.file("pipe").c_str(), 0600), 0);
    return std::fstream(folder.file("pipe"));
  }

  [[nodiscard]] bool becomes_ready(std::size_t count) const {
    const auto connection = connect(url(), {.log = {.level = LogLevel::error}});
    return rig::eventually([&] { return connection.count("jobs").ready == count; });
  }
};

TEST_F(Publish, SendsABodyWithItsFieldsAndPrintsItsId) {
  const auto result =
      run({"publish", "jobs", "--header", "a=[1,2]", "--header", "a=x=y", "[3, 4]", "--type", "t",
           "--key", "", "--id", "m-1", "--content-type", "text/plain"});
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out, "m-1\n");
  EXPECT_EQ(result.err, "");

  const auto message = take().at(0);
  EXPECT_EQ(message.body, "[3, 4]");
  EXPECT_EQ(message.type, "t");
  EXPECT_EQ(message.key, "");
  EXPECT_EQ(message.content_type, "text/plain");
  EXPECT_EQ(message.headers, (Headers{{"a", "[1,2]"}, {"a", "x=y"}}));
}

TEST_F(Publish, TakesAnyBytesAsABody) {
  const auto binary = "\xFF\0\r\n"s;
  EXPECT_EQ(run({"publish", "jobs"}, binary).status, 0);
  EXPECT_EQ(run({"publish", "jobs", ""}, "unread").status, 0);
  EXPECT_EQ(run({"publish", "jobs", "work"}).status, 0);
  EXPECT_EQ(run({"publish", "jobs", "--", "--help"}).status, 0);
  EXPECT_EQ(take_bodies(), (Words{binary, "", "work", "--help"}));
}

TEST_F(Publish, DelaysAMessage) {
  EXPECT_EQ(run({"publish", "jobs", "x", "--delay", "1.5h"}).status, 0);
  EXPECT_EQ(connect(url()).count("jobs").delayed, 1U);
}

TEST_F(Publish, RefusesEndlessInputAtTheLimit) {
  for (const auto& arguments : {Words{"publish", "jobs"}, {"publish", "jobs", "--file", "-"}}) {
    const auto result = rig::run(in_shell(R"(tr '\0' 1 </dev/zero | "$@")", arguments), here());
    EXPECT_EQ(result.status, 65);
    EXPECT_TRUE(has(result.err, "longer than 16777216 bytes"));
  }
}

TEST_F(Publish, KeepsEachLinesBytesHoweverTheFileWasSaved) {
  const std::string one = R"({"b": 1.50,  "a": "é\u00e9"} )";
  const std::string two = "\t[2]";
  const std::string mark = "\xEF\xBB\xBF";
  const Words files{one + "\n" + two + "\n",          one + "\r\n" + two + "\r\n",
                    one + "\r" + two + "\r",          one + "\n" + two,
                    mark + one + "\r\n" + mark + two, "\n" + one + "\n \t\r\n\n" + two + "\n\n"};
  for (const auto& contents : files) {
    const auto result = publish_lines(contents);
    EXPECT_EQ(result.out, "published 2 messages to jobs\n");
    EXPECT_EQ(result.err, "");
    EXPECT_EQ(take_bodies(), (Words{one, two}));
  }
}

TEST_F(Publish, AnEmptyFileIsNoError) {
  EXPECT_EQ(publish_lines("").out, "published 0 messages to jobs\n");
}

TEST_F(Publish, ArraysAreMessagesWhenThereAreSeveralLines) {
  EXPECT_EQ(publish_lines("[1]\n\n[2]\n").status, 0);
  EXPECT_EQ(take_bodies(), (Words{"[1]", "[2]"}));
}

TEST_F(Publish, NamesTheCauseWhenAFileIsNotJsonLines) {
  const std::vector<std::pair<std::string, std::string>> files{
      {"\xFF\xFE{\0}\0\n\0"s, "UTF-16"},
      {"\0{\0}\0\n"s, "UTF-16"},
      {"{}\0secret"s, "binary"},
      {"{\"secret\": \"caf\xE9\"}", "not valid UTF-8"},
      {"[{\"secret\": 1}, {}]\n\n", "one JSON array"},
      {"[\n  {\"secret\": 1}\n]\n", "pretty-printed"},
      {"{\n  \"secret\": 1\n}\n", "pretty-printed"},
      {"{} {\"secret\": 1}", "not valid JSON"},
      {"{\"secret\": NaN}", "no NaN"},
      {"{\"secret\": -Infinity}", "no NaN or Infinity"},
      {"{\"secret\": 1},\n", "trailing comma"},
      {"{\"secret\": 1,}\n", "trailing comma"},
      {"// secret\n", "no comments"},
      {"secret,total\n", "not valid JSON, at byte 1"}};
  for (const auto& [contents, cause] : files) {
    const auto result = publish_lines(contents);
    EXPECT_EQ(result.status, 65);
    EXPECT_TRUE(has(result.err, "in.jsonl, line 1: "));
    EXPECT_TRUE(has(result.err, cause));
    EXPECT_FALSE(has(result.err, "secret"));
  }
  EXPECT_EQ(ready(), 0U);
}

TEST_F(Publish, TakesFieldsFromStringsAndExactNumbers) {
  const auto result = publish_lines(
      R"({"a": [{"id": 0}], "id": 9007199254740993, "who": {"x": {}, "id": "k\u00e9"}, "t": "a"})"
      "\n"
      R"({"who": {"id": 1.10}, "t": -7, "id": 123456789012345678901234567890})"
      "\n"
      R"({"who": {"id": 70.0}, "t": 1e10, "id": 0.00})",
      {"--id-field", "id", "--key-field", "who.id", "--type-field", "t", "--header", "h=v"});
  ASSERT_EQ(result.status, 0) << result.err;

  Words fields;
  for (const auto& message : take()) {
    fields.insert(fields.end(), {message.id, message.key.value(), message.type});
    EXPECT_EQ(message.content_type, "application/json");
    EXPECT_EQ(message.headers.get("h"), "v");
  }
  EXPECT_EQ(fields, (Words{"9007199254740993", "ké", "a", "123456789012345678901234567890", "1.10",
                           "-7", "0", "70", "1e10"}));
}

TEST_F(Publish, RefusesALineWhoseFieldIsUnusable) {
  const std::vector<std::pair<std::string, std::string>> lines{
      {R"({"other": {"id": 1}})", "is missing"},
      {R"({"id": null})", "must be a string or a number"},
      {R"({"id": [1]})", "must be a string or a number"},
      {R"({"id": ""})", "is empty"},
      {R"({"id": 1, "id": 2})", "appears more than once"}};
  for (const auto& [line, cause] : lines) {
    const auto result = publish_lines(line, {"--id-field", "id"});
    EXPECT_EQ(result.status, 65);
    EXPECT_TRUE(has(result.err, R"(line 1: the field "id" )" + cause));
  }
}

TEST_F(Publish, StopsAtABadLineWithAllBeforeItPublishedAndCanResume) {
  std::string good;
  for (int count = 0; count < 2500; ++count) good += "{}\r\n";

  const auto result = publish_lines(good + "\r\n{oops}\r\n1\r\n");
  EXPECT_EQ(result.status, 65);
  EXPECT_EQ(result.err,
            "ferry: in.jsonl, line 2502: it is not valid JSON, at byte 2. Each line must be one "
            "JSON value\n"
            "ferry: published 2500 messages to jobs\n"
            "ferry:   lines 1-2500: published\n"
            "ferry:   from line 2502 on: not sent (resume with --from-line 2502)\n");
  EXPECT_EQ(ready(), 2500U);

  EXPECT_EQ(publish_lines(good + "\r\n{}\r\n1\r\n", {"--from-line", "2502"}).status, 0);
  EXPECT_EQ(ready(), 2502U);
}

TEST_F(Publish, ALineMayBeExactlyAsLongAsTheLimit) {
  const auto result = publish_lines(
      "\xEF\xBB\xBF"
      "1234\r\n12345\n",
      {"--max-body-bytes", "4"});
  EXPECT_TRUE(has(result.err, "line 2: it is longer than 4 bytes"));
  EXPECT_EQ(take_bodies(), Words{"1234"});
}

TEST_F(Publish, SaysWhichLinesWereRefused) {
  const auto result = publish_lines("1\n\n2\n", {"--header", "big=" + std::string(100'000, 'x')});
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(has(result.err, "in.jsonl, line 1: "));
  EXPECT_TRUE(has(result.err,
                  "ferry: published 0 messages to jobs\n"
                  "ferry:   line 1: refused\n"
                  "ferry:   from line 2 on: not sent\n"));
  EXPECT_EQ(ready(), 0U);
}

TEST_F(Publish, ASlowPipeHoldsNoLineBackAndCtrlCSaysWhatWasPublished) {
  auto pipe = open_pipe();
  const rig::Process tool(ferry({"publish", "jobs", "--file", "pipe"}), here());
  pipe << "1\r" << std::flush;
  ASSERT_TRUE(becomes_ready(1));
  pipe << "\n2\n34" << std::flush;
  ASSERT_TRUE(becomes_ready(2));

  tool.signal(SIGINT);
  EXPECT_EQ(tool.wait(), 130);
  EXPECT_EQ(tool.err(),
            "ferry: pipe, line 3: interrupted\n"
            "ferry: published 2 messages to jobs\n"
            "ferry:   lines 1-2: published\n"
            "ferry:   from line 3 on: not sent (resume with --from-line 3)\n");
  EXPECT_EQ(take_bodies(), (Words{"1", "2"}));
}

TEST_F(Publish, TheCountAfterASignalAtFullSpeedIsExact) {
  const rig::Process tool(in_shell(R"(exec "$@" < <(yes 1))", {"publish", "jobs", "--file", "-"}),
                          here());
  ASSERT_TRUE(rig::eventually([&] { return ready() > 0; }));
  tool.signal(SIGTERM);
  EXPECT_EQ(tool.wait(), 143);
  EXPECT_TRUE(has(tool.err(), "published " + std::to_string(ready()) + " message"));
  EXPECT_TRUE(has(tool.err(), "--from-line " + std::to_string(ready() + 1) + ")"));
}

TEST_F(Publish, MemoryDoesNotGrowWithTheInput) {
  auto pipe = open_pipe();
  const rig::Process tool(ferry({"publish", "jobs", "--file", "pipe"}), here());
  const auto line = '1' + std::string(65'534, ' ') + '\n';
  std::size_t sent = 0;
  const auto peak_after_mebibytes = [&](std::size_t total) {
    for (; sent < total * 16; ++sent) pipe << line << std::flush;
    EXPECT_TRUE(becomes_ready(sent));
    return peak_mebibytes(tool);
  };
  const auto early = peak_after_mebibytes(1);
  EXPECT_LT(peak_after_mebibytes(64), early + 40);
}

TEST_F(Publish, ShowsProgressOnATerminal) {
  const rig::Descriptor terminal(::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK));
  ASSERT_EQ(::unlockpt(terminal.get()), 0);
  folder.write("in.jsonl", "1\n2\n");
  const auto result = rig::run(in_shell(R"("$@" 2>)"s + ::ptsname(terminal.get()),
                                        {"publish", "jobs", "--file", "in.jsonl"}),
                               here());
  EXPECT_EQ(result.out, "published 2 messages to jobs\n");

  std::array<char, 1024> shown{};
  ASSERT_GT(::read(terminal.get(), shown.data(), shown.size() - 1), 0);
  EXPECT_TRUE(has(shown.data(), " so far (100%)"));
}

}  // namespace
}  // namespace ferry::cli
