#include "net/client/support.hpp"

#include <gtest/gtest.h>
#include <spdlog/sinks/ringbuffer_sink.h>

#include "core/random.hpp"

namespace ferry::conformance {

using spdlog::sinks::ringbuffer_sink_mt;

CapturedLog::CapturedLog(Trial& trial) : sink_(std::make_shared<ringbuffer_sink_mt>(1000)) {
  trial.options.log = {.level = LogLevel::warn, .format = LogFormat::text, .sink = sink_};
}

std::string CapturedLog::text() const {
  std::string text;
  for (const auto& line : static_cast<ringbuffer_sink_mt&>(*sink_).last_formatted()) text += line;
  return text;
}

void await_state(const Service& service, ConsumerState state) {
  await("the consumer's state to change", [&] { return service.status().state == state; });
}

void publish_patiently(Trial& trial, const Envelope& envelope) {
  await("a confirmation", [&] {
    const auto results = trial.try_publish({{.queue = trial.queue, .message = envelope}});
    return results.at(0).status == PublishStatus::confirmed;
  });
}

void expect_round_trip(Trial& trial) {
  trial.publish(message("there-and-back"));
  Service service{trial};
  service.await_runs(1);
  EXPECT_EQ(ids_of(service.finish()), Ids{"there-and-back"});
}

std::string refusal_to_start(const Trial& trial) {
  try {
    App app{trial.target.driver(), trial.options};
    app.consume({.queue = trial.queue,
                 .options = trial.consumer,
                 .handlers = {{.run = [](const Message&) { return Outcome::ack(); }}}});
    app.start();
    return {};
  } catch (const ConfigError& error) {
    return error.what();
  }
}

Trial caller_at(const Target& target) {
  Trial caller{target, std::string(reply_queue_prefix) + core::new_id()};
  caller.consumer.dead_letters = DeadLetters::off();
  return caller;
}

std::vector<std::uint64_t> counts_of(Trial& trial) {
  const auto counts = trial.connection().count(trial.queue, trial.consumer);
  return {counts.ready.value(), counts.in_flight.value(), counts.delayed.value()};
}

}  // namespace ferry::conformance
