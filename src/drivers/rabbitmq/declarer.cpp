#include "drivers/rabbitmq/declarer.hpp"

#include <utility>

#include "core/text.hpp"
#include "drivers/rabbitmq/connector.hpp"
#include "drivers/rabbitmq/fields.hpp"

namespace ferry::rabbitmq {
namespace {

using Kind = Declaration::Kind;
using Need = Declaration::Need;

bool is_binding(const Declaration& declaration) {
  return declaration.kind == Kind::exchange_binding || declaration.kind == Kind::queue_binding;
}

Fault explain(const Declaration& declaration, Fault fault) {
  const std::string name = core::quote(declaration.name);
  const std::string thing =
      (declaration.kind == Kind::queue ? "the queue " : "the exchange ") + name;
  if (is_binding(declaration)) {
    fault.text =
        "cannot bind " + name + " to " + core::quote(declaration.source) + ": " + fault.text;
  } else if (declaration.kind == Kind::queue_deletion) {
    fault.text = "cannot delete the queue " + name + ": " + fault.text;
  } else if (declaration.need == Need::existing) {
    fault.text = "cannot find " + thing + ", which must be declared first: " + fault.text;
  } else {
    fault.text = "cannot declare " + thing + ": " + fault.text;
  }
  return fault;
}

/// The broker names the first thing that differs, and compares these before the arguments.
bool shows_transient(const Fault& refusal) {
  return refusal.text.find("inequivalent arg 'durable'") != std::string::npos ||
         refusal.text.find("inequivalent arg 'auto_delete'") != std::string::npos;
}

/// RabbitMQ 3 has no limit by default, and reads -1 as a limit that every message is past.
void drop_negative_delivery_limit(Arguments& arguments) {
  const auto limit = arguments.find(delivery_limit_argument);
  if (limit == arguments.end()) return;
  const auto* count = std::get_if<std::int64_t>(&limit->second);
  if (count != nullptr && *count < 0) arguments.erase(limit);
}

}  // namespace

Declarer::Declarer(Connector& connector, Plan plan, Deadline deadline, Done done)
    : connector_(connector),
      plan_(std::move(plan)),
      done_(std::move(done)),
      timeout_(connector.loop()) {
  timeout_.start(deadline, [this] { finish(Fault{connector_.trouble()}); });
  open_channel();
}

void Declarer::open_channel() {
  Channel::Listener& listener = *this;
  waiting_since_ = Deadline::clock::now();
  channel_.emplace(connector_, listener);
}

void Declarer::on_open() {
  findings_.opened_in = waited();
  ask();
}

Duration Declarer::waited() const {
  return std::chrono::ceil<Duration>(Deadline::clock::now() - waiting_since_);
}

void Declarer::ask() {
  if (next_ == plan_.size()) return finish(std::nullopt);
  const Declaration& it = plan_[next_];
  asked_ = true;
  waiting_since_ = Deadline::clock::now();
  if (it.need == Need::existing) way_ = Way::verify;
  if (it.kind == Kind::queue) return ask_for_queue(it);

  Table arguments(it.arguments);
  const auto name = borrow(it.name);
  if (it.kind == Kind::exchange) {
    channel_->send(AMQP_EXCHANGE_DECLARE_METHOD,
                   amqp_exchange_declare_t{0, name, borrow(it.exchange_type), way_ == Way::verify,
                                           /*durable=*/1, 0, 0, 0, arguments.get()});
  } else if (it.kind == Kind::queue_deletion) {
    channel_->send(AMQP_QUEUE_DELETE_METHOD, amqp_queue_delete_t{0, name, 0, 0, 0});
  } else if (it.kind == Kind::exchange_binding) {
    channel_->send(AMQP_EXCHANGE_BIND_METHOD,
                   amqp_exchange_bind_t{0, name, borrow(it.source), borrow(it.routing_key), 0,
                                        arguments.get()});
  } else {
    channel_->send(
        AMQP_QUEUE_BIND_METHOD,
        amqp_queue_bind_t{0, name, borrow(it.source), borrow(it.routing_key), 0, arguments.get()});
  }
}

void Declarer::ask_for_queue(const Declaration& queue) {
  Arguments wanted =
      way_ == Way::declare_as_classic ? plain_queue(QueueType::classic) : queue.arguments;
  if (channel_->session().major_version() < 4) drop_negative_delivery_limit(wanted);
  Table arguments(wanted);
  channel_->send(
      AMQP_QUEUE_DECLARE_METHOD,
      amqp_queue_declare_t{0, borrow(queue.name), way_ == Way::verify,
                           /*durable=*/!queue.exclusive, queue.exclusive, 0, 0, arguments.get()});
}

void Declarer::on_method(const Method& method) {
  if (method.id == AMQP_QUEUE_DECLARE_OK_METHOD) {
    auto& facts = findings_.queues[plan_[next_].name];
    facts.ready = method.as<amqp_queue_declare_ok_t>().message_count;
    facts.consumers = method.as<amqp_queue_declare_ok_t>().consumer_count;
    facts.answered_in = waited();
    facts.transient = refusal_ && shows_transient(*refusal_);
    if (way_ == Way::declare) facts.match = Match::as_declared;
    if (way_ == Way::declare_as_classic) facts.match = Match::plain_classic;
    // The queue is there, so this cannot create it.
    if (way_ == Way::verify && refusal_ && refusal_->code == AMQP_PRECONDITION_FAILED) {
      way_ = Way::declare_as_classic;
      return ask();
    }
  }
  move_on();
  ask();
}

void Declarer::on_closed(const Fault& fault) {
  const bool asked = std::exchange(asked_, false);
  if (!fault.permanent) return open_channel();
  if (!asked) return finish(fault);
  on_refused(fault);
}

void Declarer::on_refused(const Fault& fault) {
  const Declaration& it = plan_[next_];
  const bool differs = fault.code == AMQP_PRECONDITION_FAILED && it.need == Need::any;
  const bool makes = it.kind == Kind::queue || it.kind == Kind::exchange;
  const bool may_exist = makes && (differs || fault.code == AMQP_ACCESS_REFUSED);
  if (way_ == Way::declare_as_classic || it.need == Need::optional) {
    move_on();
  } else if (way_ == Way::declare && may_exist) {
    refusal_ = fault;
    way_ = Way::verify;
  } else {
    return finish(explain(it, refusal_.value_or(fault)));
  }
  open_channel();
}

void Declarer::move_on() {
  ++next_;
  way_ = Way::declare;
  refusal_.reset();
}

void Declarer::finish(std::optional<Fault> fault) {
  timeout_.cancel();
  channel_.reset();
  findings_.fault = std::move(fault);
  std::exchange(done_, nullptr)(std::move(findings_));
}

}  // namespace ferry::rabbitmq
