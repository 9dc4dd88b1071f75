#include <ferry/testing/conformance.hpp>

#include "drivers/rabbitmq/sandbox.hpp"

namespace ferry::rabbitmq {
namespace {

using namespace std::chrono_literals;

conformance::Target target(const std::string& broker, QueueType type) {
  const auto sandbox = std::make_shared<Sandbox>(broker);
  Options options = sandbox->options();
  options.queue_type = type;
  options.in_process_delay = 1s;
  return {
      .driver = [options] { return driver(options); },
      .queue_name = [sandbox](const std::string& unique) { return sandbox->own(unique); },
      .oversized_body = (std::size_t{16} << 20U) + 1,
      .keeps_header_order = false,
      .break_queue =
          [sandbox](const std::string& queue) {
            sandbox->raw().remove(queue);
            sandbox->raw().declare(queue, {{"x-max-length", 0}, {"x-overflow", "reject-publish"}});
          },
      .mend_queue =
          [sandbox, options](const std::string& queue) {
            sandbox->raw().remove(queue);
            const auto mender = driver(options);
            const Deadline deadline = Deadline::clock::now() + 30s;
            mender->connect({}, deadline);
            mender->declare({.queue = queue, .dead_letters = DeadLetters::off()}, deadline);
          },
      .cut_links = [sandbox] { sandbox->proxy.cut(); },
      .publish_foreign = [sandbox](
                             const std::string& queue,
                             const std::string& body) { sandbox->raw().publish(queue, body); },
  };
}

const conformance::Suite quorum3{"Quorum3", [] { return target("rabbitmq", QueueType::quorum); }};
const conformance::Suite classic3{"Classic3",
                                  [] { return target("rabbitmq", QueueType::classic); }};
const conformance::Suite quorum4{"Quorum4", [] { return target("rabbitmq4", QueueType::quorum); }};
const conformance::Suite classic4{"Classic4",
                                  [] { return target("rabbitmq4", QueueType::classic); }};

}  // namespace
}  // namespace ferry::rabbitmq
