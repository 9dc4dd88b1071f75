// copying_worker URL QUEUE
//
// Rejects a message, and is killed as soon as the broker has confirmed its dead letter.

#include <csignal>

#include <ferry/app.hpp>

#include "engine/forwarding_driver.hpp"

namespace ferry {
namespace {

class KilledAtItsFirstResult final : public ForwardingDriver, private Receiver {
 public:
  using ForwardingDriver::ForwardingDriver;

  std::unique_ptr<Subscription> subscribe(const QueueSpec& spec, Receiver& receiver,
                                          Deadline deadline) override {
    engine_ = &receiver;
    return ForwardingDriver::subscribe(spec, *this, deadline);
  }

 private:
  void deliver(std::span<Delivery> deliveries) override { engine_->deliver(deliveries); }
  void settled(std::span<const StepResult> /*results*/) override { std::raise(SIGKILL); }
  void recall(const std::function<bool(Token)>& wanted) override { engine_->recall(wanted); }
  void link_changed(Link link, std::string_view cause) override {
    engine_->link_changed(link, cause);
  }

  Receiver* engine_ = nullptr;
};

}  // namespace
}  // namespace ferry

int main(int /*count*/, char** arguments) {
  using namespace ferry;
  App app{std::make_shared<KilledAtItsFirstResult>(open_driver(arguments[1])),
          {.connect_timeout = std::chrono::seconds(60)}};
  app.consume({.queue = arguments[2],
               .handlers = {{.run = [](const Message&) { return Outcome::reject("unwanted"); }}}});
  return app.run();
}
