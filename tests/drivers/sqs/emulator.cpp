#include "drivers/sqs/emulator.hpp"

#include <stdexcept>

#include "rig/broker.hpp"

namespace ferry::sqs::test {

Options options_for(const std::string& endpoint) {
  return {.region = "us-east-1", .endpoint = endpoint, .credentials = [] {
            return Credentials{"testing", "testing"};
          }};
}

Emulator::Emulator()
    : url_(rig::require_env("FERRY_TEST_SQS_URL")),
      endpoint_(parse_url(url_).endpoint),
      port_(static_cast<std::uint16_t>(std::stoi(endpoint_.substr(endpoint_.rfind(':') + 1)))) {}

std::string Emulator::url_of(const std::string& queue) const {
  return endpoint_ + "/123456789012/" + queue;
}

Response Emulator::try_call(const std::string& action, const Json& request) const {
  const std::string unchecked =
      "AWS4-HMAC-SHA256 Credential=rig/20000101/us-east-1/sqs/aws4_request, SignedHeaders=host, "
      "Signature=0";
  return test::exchange(port_, {.headers = {{"Authorization", unchecked},
                                            {"Content-Type", "application/x-amz-json-1.0"},
                                            {"X-Amz-Target", "AmazonSQS." + action}},
                                .body = request.dump()});
}

Json Emulator::call(const std::string& action, const std::string& queue, Json request) const {
  if (action != "CreateQueue") request["QueueUrl"] = url_of(queue);
  const auto response = try_call(action, request);
  if (response.status != 200) throw std::runtime_error(action + " failed: " + response.body);
  return Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
}

void Emulator::create(const std::string& queue,
                      std::map<std::string, std::string> attributes) const {
  if (queue.ends_with(".fifo")) attributes["FifoQueue"] = "true";
  call("CreateQueue", queue, {{"QueueName", queue}, {"Attributes", attributes}});
}

void Emulator::send(const std::string& queue, const std::string& body,
                    const Json& attributes) const {
  Json request{{"MessageBody", body}, {"MessageAttributes", attributes}};
  if (queue.ends_with(".fifo")) {
    request["MessageGroupId"] = "foreign";
    request["MessageDeduplicationId"] = std::to_string(calls(queue, "all"));
  }
  call("SendMessage", queue, request);
}

int Emulator::calls(const std::string& prefix, const std::string& kind) const {
  const auto counts = test::exchange(port_, {.method = "GET", .path = "/calls/" + prefix});
  return Json::parse(counts.body).value(kind, 0);
}

}  // namespace ferry::sqs::test
