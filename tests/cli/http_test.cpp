#include "drivers/sqs/http.hpp"

#include <algorithm>
#include <atomic>
#include <set>

#include "cli/tool.hpp"

namespace ferry::cli {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using sqs::test::HttpServer;
using sqs::test::Request;
using sqs::test::Response;

class Http : public Tool {
 protected:
  static Words posting(const std::string& url, Words flags) {
    flags.insert(flags.begin(), {"work", "jobs", "--retry-delay", "1ms", "--http", url});
    return ferry(std::move(flags));
  }

  /// Runs the tool until nothing is left, and returns its log.
  std::string work(const std::string& url, Words flags, const rig::ProcessOptions& options) const {
    const rig::Process tool(posting(url, std::move(flags)), options);
    EXPECT_TRUE(rig::eventually([&] { return !tool.running() || nothing_left(); }));
    tool.signal(SIGTERM);
    EXPECT_EQ(tool.wait(), 0) << tool.err();
    return tool.err();
  }

  std::string work(const HttpServer& service, Words flags = {}) const {
    return work(service.url(), std::move(flags), here());
  }

  [[nodiscard]] Words failures() const {
    Words found;
    for (const auto& letter : dead_letters()) {
      found.push_back(std::to_string(letter.attempts) + ' ' + letter.error);
    }
    std::ranges::sort(found);
    return found;
  }

  static Response accept(const Request& /*request*/) { return {}; }
  static std::optional<Response> never_answer(const Request& /*request*/) { return {}; }
};

TEST_F(Http, PostsTheBodyWithTheMessagesFields) {
  const auto parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"s;
  const auto binary = "\xFF\0"s + std::string(2'000'000, 'x');
  put({{.id = "m-1",
        .type = "t",
        .key = "é 5%",
        .body = "{}",
        .headers = {{"traceparent", parent}}},
       {.body = binary},
       {.content_type = "text/csv; charset=utf-8"}});
  const HttpServer service(accept);
  work(service.url() + "/in?x=1", {}, here());

  const auto requests = service.requests();
  const auto& first = requests.at(0);
  EXPECT_EQ(first.method + ' ' + first.path + ' ' + first.body, "POST /in?x=1 {}");
  Words values;
  for (const char* name : {"content-type", "ferry-id", "ferry-type", "ferry-key", "ferry-attempt",
                           "ferry-queue", "traceparent", "ferry-headers"}) {
    values.push_back(first.header(name));
  }
  EXPECT_EQ(values, (Words{"application/json", "m-1", "t", "%C3%A9%205%25", "1", "jobs", parent,
                           R"({"traceparent":")" + parent + "\"}"}));
  EXPECT_TRUE(requests.at(1).body == binary);
  EXPECT_EQ(requests.at(1).header("content-type"), "application/octet-stream");
  EXPECT_EQ(requests.at(2).header("content-type"), "text/csv; charset=utf-8");
  EXPECT_EQ(failures(), Words{});
}

TEST_F(Http, NoPartOfAMessageBecomesAHeaderOfTheRequest) {
  const std::string extra = "x\r\nX-Extra: 1";
  put({{.id = extra,
        .type = extra,
        .key = extra,
        .body = "body",
        .headers = {{"Host", "other"},
                    {"Content-Length", "0"},
                    {"Ferry-Attempt", "9"},
                    {extra, extra},
                    {"traceparent",
                     "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01" + extra}},
        .content_type = extra,
        .content_encoding = extra}});
  const HttpServer service(accept);
  work(service);

  const auto request = service.requests().at(0);
  Words names;
  for (const auto& [name, value] : request.headers) names.push_back(name);
  EXPECT_EQ(names,
            (Words{"accept", "content-length", "content-type", "ferry-attempt", "ferry-headers",
                   "ferry-id", "ferry-key", "ferry-queue", "ferry-type", "host", "user-agent"}));
  EXPECT_EQ(request.header("ferry-attempt"), "1");
  EXPECT_EQ("http://" + request.header("host"), service.url());
  EXPECT_EQ(request.body, "body");
}

TEST_F(Http, TheStatusDecidesWhatBecomesOfAMessage) {
  for (const int status : {200, 202, 307, 400, 404, 408, 429, 500, 502, 503}) {
    put({{.body = std::to_string(status)}});
  }
  const HttpServer service([](const Request& request) {
    return Response{std::stoi(request.body), "why\n", "Location: /elsewhere\r\n"};
  });
  work(service, {"--attempts", "2"});
  EXPECT_EQ(failures(),
            (Words{"1 HTTP 307: why", "1 HTTP 400: why", "1 HTTP 404: why", "1 HTTP 502: why",
                   "2 HTTP 408: why", "2 HTTP 429: why", "2 HTTP 500: why", "2 HTTP 503: why"}));
  EXPECT_EQ(service.requests().size(), 14U);
}

TEST_F(Http, RetryAfterReplacesTheDelayUnlessItIsNonsense) {
  put({{.body = "3600"},
       {.body = "Fri, 31 Dec 2100 23:59:59 GMT"},
       {.body = "Fri, 31 Dec 1999 23:59:59 GMT"},
       {.body = "soon"}});
  const HttpServer service([](const Request& request) {
    return Response{429, "", "Retry-After: " + request.body + "\r\n"};
  });
  const rig::Process tool(posting(service.url(), {}), here());
  ASSERT_TRUE(rig::eventually([&] { return dead_letters().size() == 2; }));
  tool.signal(SIGTERM);
  EXPECT_EQ(tool.wait(), 0);
  EXPECT_EQ(service.requests().size(), 1U + 1U + 3U + 3U);
  EXPECT_TRUE(has(run({"stats", "jobs", "--json"}).out, R"("delayed":2,"dead":2)"));
}

TEST_F(Http, NoAnswerIsRetriedAndShowsNoPassword) {
  put({{.body = "x"}});
  const HttpServer silent(never_answer);
  work(silent, {"--timeout", "50ms", "--attempts", "2"});

  put({{.body = "x"}});
  const auto closed = rig::Socket::listen();
  closed.shut_down();
  const auto url = "http://app:hunter2@127.0.0.1:" + std::to_string(closed.port());
  EXPECT_FALSE(has(work(url, {}, here()), "hunter2"));
  EXPECT_EQ(failures().at(0), "2 timed out; no answer from the service");
  EXPECT_TRUE(has(failures().at(1), "3 no answer from the service: Could"));
}

TEST_F(Http, AHugeAnswerIsCutShortAndItsStatusStands) {
  put({{.body = "200"}, {.body = "400"}, {.body = "head"}});
  const HttpServer service([](const Request& request) {
    if (request.body != "head")
      return Response{std::stoi(request.body), std::string(5'000'000, 'x')};
    Response response;
    for (int line = 0; line < 300; ++line)
      response.headers += "X: " + std::string(1000, 'x') + "\r\n";
    return response;
  });
  work(service, {"--attempts", "1"});
  EXPECT_EQ(failures(),
            (Words{"1 HTTP 400: " + std::string(800, 'x'),
                   "1 no answer from the service: its headers are longer than 256 KiB"}));
}

TEST_F(Http, ATokenThatTheServiceQuotesIsMasked) {
  put({{.headers = {{"Authorization", "Bearer s3cret-token"}}}});
  const HttpServer service([](const Request&) { return Response{403, "bad s3cret-token"}; });
  EXPECT_FALSE(has(work(service), "s3cret"));
  EXPECT_EQ(failures(), Words{"1 HTTP 403: bad ***"});
}

TEST_F(Http, LoopbackIgnoresProxyVariables) {
  const HttpServer proxy(accept);
  const HttpServer service(accept);
  auto options = here();
  options.env.insert({{"http_proxy", proxy.url()}, {"ALL_PROXY", proxy.url()}});
  options.env.insert({{"no_proxy", std::nullopt}, {"NO_PROXY", std::nullopt}});
  const auto port = service.url().substr(service.url().rfind(':'));
  for (const auto& url : {service.url(), "http://LocalHost" + port}) {
    put({{.body = "x"}});
    work(url, {}, options);
  }
  EXPECT_EQ(service.requests().size(), 2U);
  EXPECT_TRUE(proxy.requests().empty());
}

TEST_F(Http, TheEndOfADrainLeavesARequestAndCostsNoAttempt) {
  put({{.body = "x"}});
  const HttpServer silent(never_answer);
  const rig::Process tool(posting(silent.url(), {"--drain-timeout", "5s", "--timeout", "1h"}),
                          here());
  ASSERT_TRUE(rig::eventually([&] { return silent.requests().size() == 1; }));
  tool.signal(SIGTERM);
  EXPECT_EQ(tool.wait(), 75);

  const HttpServer service(accept);
  work(service);
  EXPECT_EQ(service.requests().at(0).header("ferry-attempt"), "1");
}

TEST_F(Http, AWorkerServesItsHealthAndMetrics) {
  put({{.body = "x"}});
  const HttpServer service(accept);
  const rig::Process tool(posting(service.url(), {"--listen", "0"}), here());
  ASSERT_TRUE(tool.wait_for_output("port="));
  const auto log = tool.err();
  const auto port = std::to_string(std::stoi(log.substr(log.find("port=") + 5)));
  const auto get = [&](const std::string& path) {
    return sqs::test::exchange(static_cast<std::uint16_t>(std::stoi(port)), {"GET", path});
  };
  EXPECT_TRUE(rig::eventually([&] { return bool(has(get("/metrics").body, R"(outcome="ack")")); }));
  EXPECT_EQ(get("/healthz").status, 200);
  EXPECT_EQ(get("/readyz").status, 200);

  const auto second = rig::run(posting(service.url(), {"--listen", "127.0.0.1:" + port}), here());
  EXPECT_EQ(second.status, 78);
  EXPECT_TRUE(has(second.err, port));
}

TEST_F(Http, ABreakerKeepsABacklogOutOfTheDeadLetterQueue) {
  put(std::vector<Envelope>(10));
  std::atomic<int> requests = 0;
  const HttpServer service([&](const Request&) { return Response{++requests <= 40 ? 503 : 200}; });
  work(service, {"--breaker", "2", "--breaker-pause", "5ms"});
  EXPECT_EQ(failures(), Words{});
  EXPECT_EQ(requests, 50);
}

TEST_F(Http, ARateHoldsBackAllButItsBurst) {
  put(std::vector<Envelope>(10));
  const HttpServer service(accept);
  const rig::Process tool(posting(service.url(), {"--rate", "1/h", "--burst", "3"}), here());
  ASSERT_TRUE(rig::eventually([&] { return service.requests().size() >= 3; }));
  tool.signal(SIGTERM);
  EXPECT_EQ(tool.wait(), 0);
  EXPECT_EQ(ready(), 7U);
}

}  // namespace
}  // namespace ferry::cli
