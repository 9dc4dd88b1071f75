#include <algorithm>

#include "cli/json_lines.hpp"
#include "cli/tool.hpp"

namespace ferry::cli {
namespace {

using namespace std::string_literals;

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
    return json_lines(result.out);
  }

  /// Runs `words` on a terminal of 80 columns, where `typed` is typed. Returns all that it showed.
  [[nodiscard]] rig::Finished on_terminal(const std::string& words, std::string typed = {}) const {
    const auto script =
        R"(SHELL=/bin/sh script -qec "stty cols 80; $1 )" + words + R"(" /dev/null)";
    auto result = rig::run(in_shell(script, {}), here(std::move(typed)));
    std::erase(result.out, '\r');
    return result;
  }

  /// Has a worker dead-letter so many messages, and returns their bodies.
  std::string reject(std::size_t count, Words flags) const {
    flags.insert(flags.begin(), "work");
    flags.insert(flags.end(), {"--", "sh", "-c", "cat; echo .; exit 65"});
    const rig::Process worker(ferry(flags), here());
    EXPECT_TRUE(rig::eventually([&] {
      return !worker.running() || std::cmp_equal(std::ranges::count(worker.out(), '\n'), count);
    }));
    worker.signal(SIGTERM);
    EXPECT_EQ(worker.wait(), 0) << worker.err();
    return worker.out();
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
  EXPECT_EQ(letter.erase("failed_at") + letter.erase("timestamp"), 2U);
  EXPECT_EQ(letter, Json::parse(R"({"id": "m", "type": "t", "key": "k", "reason": "non-retryable",
      "error": "exit 65: no", "attempts": 1, "redrives": 0, "queue": "jobs", "group": "",
      "body": "café\n"})"));
}

TEST_F(Dlq, JsonIsValidAndExactForAnyBytes) {
  put({{.id = "\xFF", .key = "\xC3", .body = "\xFF\0"s, .headers = {{"h", "\xFE"}, {"h", "2"}}},
       {.id = "nul", .body = "\0\"\\"s},
       {.id = "tombstone", .tombstone = true}},
      "jobs.dlq");
  auto letters = list();
  letters.at(0).erase("timestamp");
  EXPECT_EQ(letters.at(0), Json::parse(R"({"id": "\ufffd", "id_base64": "/w==", "type": "",
      "key": "\ufffd", "key_base64": "ww==", "reason": "", "error": "", "attempts": 0, "queue": "",
      "group": "", "redrives": 0, "failed_at": null, "headers": {"h": "\ufffd"},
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
  EXPECT_EQ(ids({"--since", "2025-01-31 10:00:00+01:00"}), (Words{"a", "b-long"}));
  EXPECT_EQ(ids({"--since", "2m"}), Words{});
  EXPECT_EQ(ids({"--before", "2025-02-01"}), Words{"a"});
  EXPECT_EQ(ids({"--error", "is down"}), Words{"a"});
  EXPECT_EQ(ids({"--id", "foreign", "--id", "a"}), (Words{"a", "foreign"}));
}

TEST_F(Dlq, SaysWhyTheTableIsEmpty) {
  EXPECT_TRUE(has(run({"dlq", "list", "jobs"}).err, "found no dead letters of jobs"));
  put_three();
  const auto result = run({"dlq", "list", "jobs", "--reason", "max_attempts"});
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out, "");
  EXPECT_TRUE(has(result.err, "no dead letter of jobs matches, out of 3"));
}

TEST_F(Dlq, AnExportThatIsNotReadToItsEndFails) {
  put(std::vector<Envelope>(3000), "jobs.dlq");
  const auto cut =
      rig::run(in_shell(R"(set -o pipefail; "$@" | head -n 1)", {"dlq", "export", "jobs"}), here());
  EXPECT_EQ(cut.status, 74);
  EXPECT_TRUE(has(cut.err, "incomplete"));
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

TEST_F(Dlq, OnATerminalTheTableFitsAndKeepsIdsWhole) {
  const std::string id = "0af76519-16cd-43dd-8448-eb211c80319c";
  const auto hours_ago = std::chrono::system_clock::now() - std::chrono::hours(3);
  const auto time = std::to_string(hours_ago.time_since_epoch() / Duration(1));
  put({failed({.id = id, .type = "注文が支払われました"}, "max-attempts", std::string(99, 'e'),
              time)},
      "jobs.dlq");
  EXPECT_EQ(on_terminal("dlq list jobs").out,
            "AGE  ID                                    TYPE              REASON        TRIES\n"
            "3h   " +
                id + "  注文が支払わ...   max-attempts  3\n       " + std::string(70, 'e') +
                "...\n");
}

TEST_F(Dlq, OnATerminalTheSummaryWrapsItsErrors) {
  put({failed({}, "decode", "the bank at bank.internal:8443 refused the connection twice", "")},
      "jobs.dlq");
  EXPECT_EQ(on_terminal("dlq list jobs --summary 2>/dev/null").out,
            R"(COUNT  REASON  OLDEST  NEWEST  ERROR
    1  decode       -       -  the bank at bank.internal:8443 refused the
                               connection twice
)");
}

TEST_F(Dlq, TheSummaryGroupsByReasonAndErrorHoweverManyThereAre) {
  std::vector<Envelope> letters(3, failed({}, "max-attempts", "bank is down", "1738314000000"));
  letters.push_back(failed({}, "max-attempts", "bank is down", "1738400400000"));
  for (int number = 0; number < 1200; ++number) {
    letters.push_back(failed({}, "decode", "order " + std::to_string(number), ""));
  }
  put(letters, "jobs.dlq");

  const auto groups = list({"--summary"});
  ASSERT_EQ(groups.size(), 1002U);
  EXPECT_EQ(groups[1000].at("count"), 200);
  EXPECT_EQ(groups[1001], Json::parse(R"({"reason": "max-attempts", "error": "bank is down",
      "count": 4, "oldest": "2025-01-31T09:00:00.000Z", "newest": "2025-02-01T09:00:00.000Z"})"));
  const auto text = run({"dlq", "list", "jobs", "--summary"}).out;
  EXPECT_EQ(std::ranges::count(text, '\n'), 13);
  EXPECT_TRUE(
      has(text, " 1190  decode             -       -  (other errors)\n    4  max-attempts"));
}

TEST_F(Dlq, ShowGivesOneLetterInFullOrSaysThatItIsMissing) {
  put_three();
  put({failed({.id = "m", .key = "k", .body = "one\nid two", .headers = {{"tenant", "acme"}}},
              "decode", "bad", "")},
      "jobs.dlq");
  const auto page = run({"dlq", "show", "jobs", "m"}).out;
  EXPECT_TRUE(
      page.starts_with("id           m\nkey          k\nqueue        jobs\n"
                       "reason       decode\nerror        bad\nattempts     3\n"));
  EXPECT_TRUE(page.ends_with("headers\n  tenant: acme\nbody         10 bytes\n  one\n  id two\n"));
  EXPECT_EQ(run({"dlq", "show", "jobs", "--id", "m"}).out, page);
  EXPECT_EQ(run({"dlq", "show", "jobs", "absent"}).status, 66);
}

TEST_F(Dlq, NoViewShowsAControlCharacterOrAToken) {
  const auto hostile = "\x1b]0;x\a\r\b\x7F\xC2\x9B\x9B\xE2\x80\xAE\0"s;
  put({failed({.id = hostile,
               .type = hostile,
               .key = hostile,
               .body = hostile,
               .headers = {{hostile, hostile},
                           {"AUTHORIZATION", "Bearer s3cret-1"},
                           {"X-Api-Key", "s3cret-2\xFF"}},
               .content_type = hostile},
              hostile, "s3cret-1 " + hostile, "")},
      "jobs.dlq");
  for (Words words : {Words{"list"},
                      {"list", "--json"},
                      {"list", "--summary"},
                      {"show"},
                      {"list", "--summary", "--json"},
                      {"purge", "--dry-run"}}) {
    words.insert(words.begin(), "dlq");
    words.insert(words.end(), {"jobs", "--mask", "x-api-key"});
    const auto shown = run(words).out;
    EXPECT_TRUE(has(shown, "*** "));
    EXPECT_FALSE(has(shown, "s3cret") || has(shown, "czNjcmV0")) << shown;
    const auto is_plain = [](char byte) { return byte == '\n' || (byte >= ' ' && byte <= '~'); };
    EXPECT_TRUE(std::ranges::all_of(shown, is_plain)) << shown;
  }

  const auto listed = run({"dlq", "list", "jobs", "--json"}).out;
  EXPECT_TRUE(has(run({"publish", "jobs", "--file", "-", "--format", "export"}, listed).err,
                  "has masked its tokens"));
  const auto exported = run({"dlq", "export", "jobs"});
  EXPECT_EQ(run({"publish", "jobs", "--file", "-"}, exported.out).status, 0);
  EXPECT_EQ(take().at(0).headers.get("authorization"), "Bearer s3cret-1");
  EXPECT_TRUE(has(exported.err, "nothing in an export is masked"));
}

TEST_F(Dlq, ARedriveSaysWhatItSentAndWhatItLeft) {
  put_three();
  const auto rehearsal = run({"dlq", "redrive", "jobs", "--dry-run"});
  EXPECT_TRUE(has(rehearsal.out, "bank is down\nwould redrive 2 dead letters of jobs\n"));
  EXPECT_EQ(ready(), 0U);

  const auto result = run({"dlq", "redrive", "jobs"});
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out, "redrove 2 dead letters of jobs\n");
  EXPECT_TRUE(has(result.err, "left 1 that Ferry did not write"));
  EXPECT_EQ(run({"dlq", "redrive", "jobs", "--id", "a"}).status, 66);
  EXPECT_TRUE(has(on_terminal("dlq redrive jobs --foreign").out, "----] 0/1, 0 redriven"));
  EXPECT_EQ(ready(), 3U);
}

TEST_F(Dlq, APurgeAsksFirst) {
  put_three();
  for (const char* typed : {"\n", "no\n", "yesterday\n"}) {
    const auto declined = on_terminal("dlq purge jobs", typed);
    EXPECT_EQ(declined.status, 1);
    EXPECT_TRUE(has(declined.out, "bank is down\nDelete 2 dead letters of jobs for good? [y/N] "));
  }
  EXPECT_EQ(run({"dlq", "purge", "jobs"}, "y\n").status, 78);
  EXPECT_EQ(ids({}).size(), 3U);

  EXPECT_TRUE(
      has(on_terminal("dlq purge jobs --reason decode", "Y\n").out, "purged 1 dead letter "));
  EXPECT_EQ(Json::parse(run({"dlq", "purge", "jobs", "--yes", "--json"}).out).at("purged"), 1);
  EXPECT_EQ(ids({}), Words{"foreign"});
  EXPECT_EQ(ready(), 0U);
}

TEST_F(Dlq, APurgeSparesWhatFailedWhileItWasAsking) {
  put_three();
  const rig::Process purge(in_shell(R"((until test -e go; do sleep 0.05; done; echo y) |
                  SHELL=/bin/sh script -qfec "$1 dlq purge jobs" /dev/null)",
                                    {}),
                           here());
  ASSERT_TRUE(purge.wait_for_output("[y/N]"));
  EXPECT_EQ(run({"dlq", "redrive", "jobs", "--id", "a"}).status, 0);
  put({failed({.id = "late"}, "decode", "", "1738400400001")}, "jobs.dlq");
  folder.write("go", "");
  EXPECT_EQ(purge.wait(), 0);
  EXPECT_EQ(ids({}), (Words{"foreign", "late"}));
}

TEST_F(Dlq, AnExportIsPublishedAgainExactly) {
  const std::vector<Envelope> originals{
      {.id = "\xFF",
       .type = "t",
       .key = "",
       .body = "\xFF\0"s,
       .headers = {{"z", "\xFE"}, {"z", "2"}, {"size", "7", "typed"}},
       .content_encoding = "gzip",
       .timestamp = Timestamp(Duration(1'738'314'000'250))},
      {.id = "text",
       .body = std::string(100, '\1'),
       .headers = {{"b.c", "é"}, {"a", ""}},
       .content_type = "text/plain",
       .correlation_id = "c",
       .reply_to = "r",
       .timestamp = Timestamp()},
      {.id = "tombstone", .key = "k", .tombstone = true, .timestamp = Timestamp()}};
  for (const auto& message : originals) put({failed(message, "decode", "", "")}, "jobs.dlq");
  const auto exported = run({"dlq", "export", "jobs"}).out;
  EXPECT_EQ(run({"publish", "jobs", "--file", "-", "--max-body-bytes", "100"}, exported).err, "");

  const auto fields = [](const Envelope& m) {
    return std::tie(m.id, m.type, m.key, m.body, m.tombstone, m.headers, m.content_type,
                    m.content_encoding, m.correlation_id, m.reply_to, m.timestamp);
  };
  const auto copies = take();
  ASSERT_EQ(copies.size(), originals.size());
  for (std::size_t index = 0; index < copies.size(); ++index) {
    auto expected = originals[index];
    expected.headers.add("x-ferry-redrives", "1");
    EXPECT_EQ(fields(copies[index]), fields(expected));
  }
  EXPECT_EQ(ids({}).size(), 3U);
}

TEST_F(Dlq, AnEditedExportIsTakenAtItsWordOrRefused) {
  put({failed({.id = "m", .body = "old", .headers = {{"size", "7", "typed"}}}, "decode", "", "")},
      "jobs.dlq");
  const auto publish =
      [&, line = Json::parse(run({"dlq", "export", "jobs"}).out)](const std::string& changes) {
        auto edited = line;
        edited.merge_patch(Json::parse(changes));
        return run({"publish", "jobs", "--file", "-"}, "\xEF\xBB\xBF" + edited.dump() + "\r\n\r\n");
      };
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {R"({"bdy": "new"})", R"("bdy" is not part of an export)"},
      {R"({"body": {"total": 5}})", "must be a string"},
      {R"({"body": null})", R"("body" is missing)"},
      {R"({"body_base64": "eA=="})", "are both there"},
      {R"({"body": null, "body_base64": "?"})", "is not base64"},
      {R"({"headers": {"a": ["b"]}})", "whose values are strings"},
      {R"({"header_types": [["YQ=="]]})", "lists of 3 strings"},
      {R"({"timestamp": "noon"})", "must be a time"},
      {R"({"ferry_export": 2})", "must be 1"}};
  for (const auto& [changes, cause] : mistakes) {
    const auto result = publish(changes);
    EXPECT_EQ(result.status, 65) << changes;
    EXPECT_TRUE(has(result.err, cause));
  }

  EXPECT_EQ(publish(R"({"id": 7, "body": "new", "headers": {"size": 8}})").status, 0);
  const auto taken = take();
  ASSERT_EQ(taken.size(), 1U);
  EXPECT_EQ(taken[0].id + taken[0].body, "7new");
  EXPECT_EQ(taken[0].headers, (Headers{{"size", "8"}, {"x-ferry-redrives", "1"}}));
}

TEST_F(Dlq, ATopicsLetterGoesBackOnlyToTheGroupThatFailedIt) {
  const auto as = [&](Words words, const std::string& group) {
    words.insert(words.end(), {"events", "--topic", "--group", group});
    const auto result = run(words);
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out;
  };
  const auto ready_for = [&](const std::string& group) {
    return Json::parse(as({"stats", "--json"}, group)).at("ready");
  };
  for (const char* group : {"billing", "audit"}) as({"declare"}, group);
  EXPECT_EQ(run({"publish", "events", "x", "--topic"}).status, 0);
  reject(1, {"events", "--topic", "--group", "audit"});

  EXPECT_EQ(as({"dlq", "list"}, "billing"), "");
  EXPECT_EQ(run({"publish", "events", "--file", "-"}, as({"dlq", "export"}, "audit")).status, 0);
  EXPECT_EQ(as({"dlq", "redrive"}, "audit"), "redrove 1 dead letter of events (group audit)\n");
  EXPECT_EQ(ready_for("audit"), 2);
  EXPECT_EQ(ready_for("billing"), 1);
}

TEST_F(Dlq, ASealedMessageIsReadOnlyWithItsKeyAndRedrivenWithout) {
  folder.write("keys", "k1 = " + std::string(64, 'a') + '\n');
  EXPECT_EQ(run({"publish", "jobs", "private", "--type", "paid", "--key-file", "keys"}).status, 0);
  EXPECT_EQ(reject(1, {"jobs", "--key-file", "keys"}), "private.\n");

  EXPECT_EQ(list().at(0).at("sealed"), true);
  EXPECT_TRUE(has(run({"dlq", "show", "jobs"}).out, "sealed: --key-file opens it"));
  EXPECT_EQ(list({"--key-file", "keys", "--type", "paid"}).at(0).at("body"), "private");

  const auto closed = run({"dlq", "export", "jobs"}).out;
  const auto opened = run({"dlq", "export", "jobs", "--key-file", "keys"}).out;
  EXPECT_TRUE(has(run({"publish", "jobs", "--file", "-", "--key-file", "keys"}, closed).err,
                  "sealed already"));
  EXPECT_EQ(run({"publish", "jobs", "--file", "-"}, closed).status, 0);
  EXPECT_EQ(run({"publish", "jobs", "--file", "-", "--key-file", "keys"}, opened).status, 0);
  EXPECT_EQ(run({"dlq", "redrive", "jobs"}).status, 0);
  EXPECT_EQ(reject(3, {"jobs", "--key-file", "keys"}), "private.\nprivate.\nprivate.\n");
}

using Stats = Dlq;

TEST_F(Stats, CountsEachQueueWithItsDeadLetters) {
  put_three();
  put(std::vector<Envelope>(12));
  EXPECT_EQ(run({"publish", "jobs", "x", "--delay", "1h"}).status, 0);
  EXPECT_EQ(run({"stats", "jobs", "new\x1b"}).out, R"(QUEUE    READY  IN FLIGHT  DELAYED  DEAD
jobs        12          0        1     3
new\x1b      0          0        0     0
)");
  auto counts = Json::parse(run({"stats", "jobs", "--json"}).out);
  EXPECT_EQ(counts.erase("at"), 1U);
  EXPECT_EQ(counts, Json::parse(R"({"queue": "jobs", "group": "", "ready": 12, "in_flight": 0,
      "delayed": 1, "dead": 3, "lag": null})"));
}

TEST_F(Stats, AWatchFollowsTheCountsUntilCtrlC) {
  const rig::Process watch(ferry({"stats", "jobs", "--json", "--watch", "--interval", "20ms"}),
                           here());
  ASSERT_TRUE(watch.wait_for_output(R"("ready":0)"));
  put({{.body = "x"}});
  ASSERT_TRUE(watch.wait_for_output(R"("ready":1)"));
  watch.signal(SIGINT);
  EXPECT_EQ(watch.wait(), 0);
}

}  // namespace
}  // namespace ferry::cli
