#include <sstream>

#include <nlohmann/json.hpp>

#include "cli/tool.hpp"

namespace ferry::cli {
namespace {

using namespace std::string_literals;
using Json = nlohmann::json;

class Dlq : public Tool {
 protected:
  /// A dead letter as a consumer stores it.
  static Envelope failed(Envelope message, const std::string& reason, const std::string& error,
                         const std::string& time) {
    message.headers.add("x-ferry-dead-letter-reason", reason);
    message.headers.add("x-ferry-error", error);
    message.headers.add("x-ferry-attempts", "3");
    message.headers.add("x-ferry-original-queue", "jobs");
    message.headers.add("x-ferry-failed-at", time);
    return message;
  }

  void put_three() const {
    put({failed({.id = "a", .type = "paid"}, "max-attempts", "bank is down", "1738314000250"),
         failed({.id = "b-long", .type = "paid"}, "decode", "\x1b[2J\nline", "1738400400000"),
         {.id = "foreign"}},
        "jobs.dlq");
  }

  [[nodiscard]] std::vector<Json> list(Words flags = {}) const {
    flags.insert(flags.begin(), {"dlq", "list", "jobs", "--json"});
    const auto result = run(flags);
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.err, "");
    std::vector<Json> letters;
    std::istringstream lines(result.out);
    for (std::string line; std::getline(lines, line);) letters.push_back(Json::parse(line));
    return letters;
  }

  [[nodiscard]] Words ids(Words flags) const {
    Words found;
    for (const auto& letter : list(std::move(flags))) found.push_back(letter.at("id"));
    return found;
  }
};

TEST_F(Dlq, ListsWhatAWorkerDeadLetteredInAQueueOfItsNaming) {
  put({{.id = "m", .type = "t", .key = "k", .body = "café\n", .headers = {{"tenant", "acme"}}}});
  const rig::Process worker(ferry({"work", "jobs", "--dead-letter-queue", "graveyard", "--", "sh",
                                   "-c", "echo no >&2; exit 65"}),
                            here());
  ASSERT_TRUE(rig::eventually([&] { return nothing_left(); }));
  EXPECT_TRUE(list().empty());

  auto letter = list({"--dead-letter-queue", "graveyard", "--since", "1h"}).at(0);
  EXPECT_EQ(letter.at("headers").at("tenant"), "acme");
  letter.erase("headers");
  EXPECT_EQ(letter.erase("failed_at"), 1U);
  EXPECT_EQ(letter, Json::parse(R"({"id": "m", "type": "t", "key": "k", "reason": "non-retryable",
      "error": "exit 65: no", "attempts": 1, "queue": "jobs", "body": "café\n"})"));
}

TEST_F(Dlq, JsonIsValidAndExactForAnyBytes) {
  put({{.id = "\xFF", .key = "\xC3", .body = "\xFF\0"s, .headers = {{"h", "\xFE"}, {"h", "2"}}},
       {.id = "nul", .body = "\0\"\\"s},
       {.id = "tombstone", .tombstone = true}},
      "jobs.dlq");
  const auto letters = list();
  EXPECT_EQ(letters.at(0), Json::parse(R"({"id": "\ufffd", "id_base64": "/w==", "type": "",
      "key": "\ufffd", "key_base64": "ww==", "reason": "", "error": "", "attempts": 0, "queue": "",
      "failed_at": null, "headers": {"h": "\ufffd"},
      "headers_base64": [["aA==", "/g=="], ["aA==", "Mg=="]], "body_base64": "/wA="})"));
  EXPECT_EQ(letters.at(1).at("body"), "\0\"\\"s);
  EXPECT_TRUE(letters.at(1).at("key").is_null());
  EXPECT_TRUE(letters.at(2).at("body").is_null());
}

TEST_F(Dlq, TheTableIsAlignedAndSafeOnATerminal) {
  put_three();
  EXPECT_EQ(run({"dlq", "list", "jobs"}).out,
            R"(FAILED AT                 ID       TYPE  REASON        ATTEMPTS  ERROR
2025-01-31T09:00:00.250Z  a        paid  max-attempts  3         bank is down
2025-02-01T09:00:00.000Z  b-long   paid  decode        3         \x1b[2J\nline
-                         foreign  -     -             0         -
)");
}

TEST_F(Dlq, FiltersCombineAndTheLimitCountsMatches) {
  put_three();
  EXPECT_EQ(ids({"--id", "foreign"}), Words{"foreign"});
  EXPECT_EQ(ids({"--type", "paid"}), (Words{"a", "b-long"}));
  EXPECT_EQ(ids({"--type", "paid", "--reason", "decode", "--limit", "1"}), Words{"b-long"});
  EXPECT_EQ(ids({"--limit", "2"}), (Words{"a", "b-long"}));
  EXPECT_EQ(ids({"--since", "2025-02-01"}), Words{"b-long"});
  EXPECT_EQ(ids({"--since", "2025-01-31T09:00:00.250Z"}), (Words{"a", "b-long"}));
  EXPECT_EQ(ids({"--since", "2025-01-31T09:00:00.251Z"}), Words{"b-long"});
  EXPECT_EQ(ids({"--since", "2025-01-31T10:00:00+01:00"}), (Words{"a", "b-long"}));
  EXPECT_EQ(ids({"--since", "2m"}), Words{});
}

TEST_F(Dlq, SaysWhyTheTableIsEmpty) {
  EXPECT_TRUE(has(run({"dlq", "list", "jobs"}).err, "found no dead letters of jobs"));
  put_three();
  const auto result = run({"dlq", "list", "jobs", "--reason", "max_attempts"});
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out, "");
  EXPECT_TRUE(has(result.err, "no dead letter of jobs matches, out of 3"));
}

TEST_F(Dlq, AClosedPipeEndsItQuietlyButAFullDiskDoesNot) {
  put(std::vector<Envelope>(3000), "jobs.dlq");
  for (const auto& arguments : {Words{"dlq", "list", "jobs"}, {"dlq", "list", "jobs", "--json"}}) {
    const auto cut = rig::run(in_shell(R"(set -o pipefail; "$@" | head -n 1)", arguments), here());
    EXPECT_EQ(cut.status, 0);
    EXPECT_EQ(cut.err, "");

    const auto full = rig::run(in_shell(R"("$@" >/dev/full)", arguments), here());
    EXPECT_EQ(full.status, 74);
    EXPECT_TRUE(has(full.err, "No space left"));
  }
  EXPECT_EQ(rig::run(in_shell(R"("$@" | wc -l)", {"dlq", "list", "jobs"}), here()).out, "3001\n");
}

}  // namespace
}  // namespace ferry::cli
