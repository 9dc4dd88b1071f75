// SQS charges for each call, so this counts calls. An emulator's speed would say nothing of AWS's.

#include <stdexcept>

#include <curl/curl.h>
#include <nlohmann/json.hpp>

#include <ferry/app.hpp>
#include <ferry/drivers/sqs.hpp>

#include "harness/harness.hpp"
#include "order.hpp"

namespace ferry::bench {
namespace {

constexpr std::size_t publish_batch = 100;

std::size_t append(char* data, std::size_t /*one*/, std::size_t size, void* text) {
  static_cast<std::string*>(text)->append(data, size);
  return size;
}

/// As the proxy before the emulator has counted them, empty polls and look-ups included.
double calls_on(const std::string& queue, const sqs::Options& options) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(),
                                                                 &curl_easy_cleanup);
  std::string counts;
  curl_easy_setopt(curl.get(), CURLOPT_URL, (options.endpoint + "/calls/" + queue).c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, 30L);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, &append);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &counts);
  if (curl_easy_perform(curl.get()) != CURLE_OK) throw std::runtime_error("cannot count the calls");
  return nlohmann::json::parse(counts).at("all");
}

void publish_all(const Connection& connection, const std::string& queue, std::size_t count) {
  std::vector<Outgoing> batch;
  for (std::size_t n = 0; n < count; ++n) {
    batch.push_back({queue, {.id = std::to_string(n), .type = "order", .body = order_json(n)}});
    if (batch.size() == publish_batch || n + 1 == count) {
      connection.publish_batch(std::exchange(batch, {}));
    }
  }
}

void count_calls(Run& run) {
  const auto options = sqs::parse_url(require_env("FERRY_TEST_SQS_URL"));
  const auto& queue = run.name();
  const Options quiet{.log = {.level = LogLevel::warn}};
  App app{sqs::driver(options), quiet};
  app.connection().declare(queue);
  publish_all(app.connection(), queue, run.messages());

  app.consume({.queue = queue,
               .options = {.prefetch = 100},
               .handlers = {{.run = [&](const Message& message) {
                 run.arrived(std::stoul(message.id()));
                 return Outcome::ack();
               }}}});
  app.start();
  run.wait_for_all();
  if (!app.drain().get().clean()) throw std::runtime_error("some messages were not deleted");
  run.figure(calls_on(queue, options) / static_cast<double>(run.messages()));
}

}  // namespace
}  // namespace ferry::bench

int main(int argc, char** argv) {
  using namespace ferry::bench;
  return run_suite(argc, argv,
                   {{.name = "calls",
                     .messages = 3000,
                     .rounds = 1,
                     .sides = {{.run = count_calls}},
                     .judge = figure_under("API calls for a message", 0.35)}});
}
