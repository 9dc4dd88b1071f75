#include "conformance/service.hpp"

namespace ferry::conformance {

Ids ids_of(const std::vector<Run>& runs) {
  Ids ids;
  for (const Run& run : runs) ids.insert(run.message.id);
  return ids;
}

std::vector<int> attempts_of(const std::vector<Run>& runs) {
  std::vector<int> attempts;
  attempts.reserve(runs.size());
  for (const Run& run : runs) attempts.push_back(run.attempt);
  return attempts;
}

void hold(const Message& message, const std::function<bool()>& condition) {
  holds_within(forever, [&] { return condition() || message.draining(); });
}

Service::Service(Trial& trial) : Service(trial, [](const Message&) { return Outcome::ack(); }) {}

Service::Service(Trial& trial, Handler handler)
    : Service(trial, std::vector<HandlerDefinition>{{.run = std::move(handler)}}) {}

Service::Service(Trial& trial, std::vector<HandlerDefinition> handlers)
    : app_(trial.target.driver(), trial.options) {
  const auto note = [this](const Message& message) {
    runs_.add({message.envelope(), message.attempt(), message.position(), now()});
  };
  for (HandlerDefinition& handler : handlers) {
    if (handler.batch) {
      handler.batch->run = [note, run = std::move(handler.batch->run)](auto batch) {
        for (const Message* message : batch) note(*message);
        return run(batch);
      };
    } else {
      handler.run = [note, run = std::move(handler.run)](const Message& message) {
        note(message);
        return run(message);
      };
    }
  }
  trial.connection();  // declares the queue
  consumer_ = app_.consume(
      {.queue = trial.queue, .options = trial.consumer, .handlers = std::move(handlers)});
  app_.start();
}

std::vector<Run> Service::await_runs(std::size_t count) const {
  if (holds_within(patience, [&] { return runs_.size() >= count; })) return runs();
  throw std::runtime_error("the handler ran " + std::to_string(runs_.size()) + " times, not " +
                           std::to_string(count) + ". " + status().cause);
}

void Service::await_settled(std::size_t runs) const {
  await_runs(runs);
  await("the consumer to settle all that it holds", [&] { return status().in_flight == 0; });
}

std::vector<Run> Service::finish() {
  if (!app_.drain().get().clean()) throw std::runtime_error("the drain left work undone");
  return runs();
}

}  // namespace ferry::conformance
