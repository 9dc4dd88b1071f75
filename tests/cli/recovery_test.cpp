// A bad night from start to end, on each durable broker, with only the tool.

#include <atomic>
#include <map>
#include <set>
#include <span>
#include <sstream>
#include <thread>

#include "cli/json_lines.hpp"
#include "cli/tool.hpp"
#include "drivers/sqs/http.hpp"
#include "rig/broker.hpp"

namespace ferry::cli {
namespace {

using namespace std::chrono_literals;
using sqs::test::Request;
using sqs::test::Response;
using Reasons = std::map<std::string, std::string>;  // By id.

constexpr int messages = 1000;
constexpr auto patience = 5min;

std::string id_of(int number) {
  return "m-" + std::to_string(number);
}

std::string reason_of(int number) {
  return std::array{"max-attempts", "non-retryable", "decode"}[number % 3];
}

std::string body_of(int number) {
  const auto reason = reason_of(number);
  return Json{{"id", id_of(number)},
              {"customer", number % 50},
              {"fault", reason},
              {"padding", std::string(reason == "decode" ? 200 : 0, 'x')}}
      .dump();
}

class Recovery : public Tool, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    broker_url = GetParam() == "sqlite" ? url() : rig::require_broker(GetParam()).url();
    if (GetParam() == "sqs") broker_url += "&wait_time=1s";
  }

  [[nodiscard]] Words command(Words words, const Words& flags) const {
    words.insert(words.end(), {queue, "--url", broker_url});
    words.insert(words.end(), flags.begin(), flags.end());
    return ferry(std::move(words));
  }

  std::string succeed(Words words, const Words& flags = {}, std::string input = {}) const {
    const auto result =
        rig::run(command(std::move(words), flags), here(std::move(input)), patience);
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out;
  }

  [[nodiscard]] Reasons listed() const {
    Reasons reasons;
    std::istringstream table(succeed({"dlq", "list"}));
    std::string rest;
    std::getline(table, rest);
    for (std::string time, id, type, reason; table >> time >> id >> type >> reason;) {
      EXPECT_TRUE(reasons.emplace(id, reason).second) << id << " is listed twice";
      std::getline(table, rest);
    }
    return reasons;
  }

  /// Waits until nothing is left to work on, and there are so many dead letters.
  [[nodiscard]] bool settles_with(int dead) const {
    return rig::eventually(
        [&] {
          std::this_thread::sleep_for(200ms);  // Each look is a process and a connection.
          const auto counts = Json::parse(succeed({"stats"}, {"--json"}));
          const auto none = [&](const char* name) {
            return counts[name].is_null() || counts[name] == 0;
          };
          return counts["dead"] == dead && none("ready") && none("in_flight") && none("delayed");
        },
        patience);
  }

  void fail_them_all() const {
    std::string lines;
    for (int number = 0; number < messages; ++number) lines += body_of(number) + '\n';
    succeed({"publish"},
            {"--file", "-", "--id-field", "id", "--key-field", "customer", "--type", "order",
             "--header", "tenant=acme"},
            lines);
    ASSERT_TRUE(settles_with(messages));
  }

  /// Returns what it had printed when the signal ended it.
  std::string interrupt_a_redrive(int signal) {
    const int before = handled;
    // What a killed redrive has borrowed from SQS comes back after this long.
    const auto usual_url = broker_url;
    if (GetParam() == "sqs") broker_url += "&scan_visibility=5s";
    const rig::Process redrive(
        command({"dlq", "redrive"}, {"--reason", "max-attempts", "--rate", "5/s", "--json"}),
        here());
    broker_url = usual_url;
    EXPECT_TRUE(rig::eventually([&] { return handled > before + 5; }, patience)) << redrive.err();
    redrive.signal(signal);
    EXPECT_EQ(redrive.wait(patience), 128 + signal) << redrive.err();
    return redrive.out();
  }

  /// How often the mended service has had each message, all of which must be as they were sent.
  [[nodiscard]] std::map<std::string, int> runs_since(std::size_t first_request) const {
    std::map<std::string, int> runs;
    const auto requests = service.requests();
    for (const Request& request : std::span(requests).subspan(first_request)) {
      const auto id = request.header("ferry-id");
      const int number = std::stoi(id.substr(2));
      EXPECT_EQ(request.body, body_of(number));
      EXPECT_EQ(request.header("ferry-key"), std::to_string(number % 50));
      EXPECT_EQ(request.header("ferry-type"), "order");
      EXPECT_EQ(request.header("ferry-attempt"), "1");
      const auto headers = Json::parse(request.header("ferry-headers"));
      EXPECT_EQ(headers.value("tenant", ""), "acme");
      EXPECT_EQ(headers.value("x-ferry-redrives", ""), "1");
      ++runs[id];
    }
    return runs;
  }

  std::string broker_url;
  const std::string queue = rig::unique_name("night");
  std::atomic<bool> mended = false;
  std::atomic<int> handled = 0;
  sqs::test::HttpServer service{[this](const Request& request) {
    if (!mended) return Response{has(request.body, "max-attempts") ? 500 : 422, "broken"};
    ++handled;
    return Response{};
  }};
};

Reasons all_but(const std::set<std::string>& reasons) {
  Reasons left;
  for (int number = 0; number < messages; ++number) {
    if (!reasons.contains(reason_of(number))) left[id_of(number)] = reason_of(number);
  }
  return left;
}

TEST_P(Recovery, AccountsForEveryMessageThroughListingsAndInterruptedRedrives) {
  const Words retries{"--attempts", "2", "--retry-delay", "1ms"};
  succeed({"declare"}, retries);
  Words flags{"--http", service.url(), "--concurrency", "4", "--prefetch", "100"};
  flags.insert(flags.end(), {"--max-body-bytes", "200"});
  flags.insert(flags.end(), retries.begin(), retries.end());
  const rig::Process worker(command({"work"}, flags), here());
  ASSERT_NO_FATAL_FAILURE(fail_them_all());

  for (int listing = 0; listing < 30; ++listing) ASSERT_EQ(listed(), all_but({})) << listing;

  mended = true;
  const auto first_request = service.requests().size();
  // A signal leaves each letter in one place.
  const int redriven = Json::parse(interrupt_a_redrive(SIGINT)).at("redriven");
  ASSERT_TRUE(settles_with(messages - redriven));
  auto runs = runs_since(first_request);
  EXPECT_EQ(runs.size(), redriven);
  for (const auto& [id, reason] : listed()) ++runs[id];
  EXPECT_EQ(runs.size(), messages);
  for (const auto& [id, places] : runs) EXPECT_EQ(places, 1) << id;

  interrupt_a_redrive(SIGKILL);
  const auto others = all_but({"max-attempts"});
  ASSERT_TRUE(rig::eventually(
      [&] {
        succeed({"dlq", "redrive"}, {"--reason", "max-attempts"});
        return Json::parse(succeed({"stats"}, {"--json"})).at("dead") <= others.size();
      },
      patience));
  ASSERT_TRUE(settles_with(static_cast<int>(others.size())));
  EXPECT_TRUE(rig::eventually([&] { return listed() == others; }, patience));

  // SIGKILL may repeat the page that was under way, which at that rate is five letters.
  int repeats = 0;
  runs = runs_since(first_request);
  for (const auto& [id, count] : runs) {
    EXPECT_FALSE(others.contains(id)) << id;
    repeats += count - 1;
  }
  EXPECT_EQ(runs.size() + others.size(), messages);
  EXPECT_LE(repeats, 5);

  succeed({"dlq", "purge"}, {"--reason", "decode", "--yes"});
  EXPECT_EQ(listed(), all_but({"max-attempts", "decode"}));
  worker.signal(SIGTERM);
  EXPECT_EQ(worker.wait(), 0);
}

INSTANTIATE_TEST_SUITE_P(, Recovery,
                         testing::Values("sqlite", "rabbitmq", "kafka", "sqs", "redis", "nats"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace ferry::cli
