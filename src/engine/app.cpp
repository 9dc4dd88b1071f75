#include <utility>

#include <ferry/app.hpp>

#include "engine/service.hpp"

namespace ferry {

App::App(Broker broker, Options options)
    : service_(std::make_unique<engine::Service>(std::move(broker), std::move(options))) {}

App::~App() = default;

Consumer App::consume(ConsumerDefinition definition) {
  return Consumer(service_->add(std::move(definition)));
}

Connection App::connection(const std::string& broker) const {
  return Connection(service_->session(broker));
}

int App::run() {
  return engine::run(*service_);
}

void App::start() {
  service_->start();
}

std::shared_future<DrainReport> App::drain(std::optional<Duration> timeout) {
  return service_->drain(timeout);
}

void App::pause() {
  service_->set_paused(true);
}

void App::resume() {
  service_->set_paused(false);
}

std::vector<ConsumerStatus> App::status() const {
  return service_->status();
}

}  // namespace ferry
