#include "drivers/nats/client.hpp"

#include <utility>

#include "core/text.hpp"
#include "drivers/nats/layout.hpp"
#include "drivers/nats/options.hpp"

namespace ferry::nats {

Client::Client(net::EventLoop& loop, const Options& options, std::shared_ptr<Wires> wires,
               Observer observer, net::Task after_events)
    : Channel(loop, std::move(observer)),
      loop_(loop),
      options_(options),
      wires_(std::move(wires)),
      after_events_(std::move(after_events)),
      expiry_(loop) {}

void Client::request(Frame frame, OnAnswer on_answer) {
  frame.request = ++last_id_;
  const auto due = Deadline::clock::now() + (is_up() ? options_.request_timeout : Duration());
  requests_.emplace_hint(requests_.end(), frame.request,
                         Request{std::move(on_answer), due, frame.subject});
  if (!expiry_.pending() || !is_up()) expiry_.start(due, [this] { expire(); });
  send(std::move(frame));
}

std::uint64_t Client::open_inbox(Inbox& inbox, std::string subject) {
  inboxes_.emplace(++last_id_, &inbox);
  order(Wire::OpenInbox{last_id_, std::move(subject)});
  return last_id_;
}

void Client::dial() {
  const auto& server = options_.servers[attempts_++ % options_.servers.size()];
  wire_.emplace(options_, address_of(server), wires_,
                [&loop = loop_, task = guarded(&Client::take_events)] { loop.post(task); });
}

void Client::order(Wire::Order order) {
  if (!is_up()) return;
  // All that one callback orders is handed over together.
  if (orders_.empty()) loop_.post(guarded(&Client::send_orders));
  orders_.push_back(std::move(order));
}

void Client::send_orders() {
  if (!orders_.empty()) wire_->send(std::exchange(orders_, {}));
}

void Client::take_events() {
  if (!wire_) return;
  for (auto& event : wire_->take_events()) {
    if (wire_) handle(event);
  }
  after_events_();
}

void Client::handle(Wire::Event& event) {
  using Kind = Wire::Event::Kind;
  switch (event.kind) {
    case Kind::connected:
      return came_up();
    case Kind::ended:
      return drop(event.fault);
    case Kind::complaint:
      return note_complaint(std::move(event.fault.text));
    case Kind::unsent:
      return answer(event.id, {.status = Answer::Status::unsent, .error = event.fault.text});
    case Kind::reply:
      if (status_of(event.message.headers).starts_with("503")) {
        return answer(event.id, {.status = Answer::Status::no_responders,
                                 .error = "JetStream has no such stream or consumer"});
      }
      return answer(event.id, {.body = std::move(event.message.body)});
    case Kind::message:
      if (const auto found = inboxes_.find(event.id); found != inboxes_.end()) {
        found->second->on_message(std::move(event.message));
      }
      return;
    case Kind::inbox_closed:
      if (const auto node = inboxes_.extract(event.id)) node.mapped()->on_closed();
      return;
  }
}

void Client::answer(std::uint64_t request, const Answer& answer) {
  if (const auto node = requests_.extract(request)) node.mapped().on_answer(answer);
}

// A complaint names a subject, and not the request that it is about.
void Client::note_complaint(std::string text) {
  complaint_ = std::move(text);
  std::vector<std::uint64_t> forbidden;
  for (const auto& [id, request] : requests_) {
    if (complaint_.ends_with("Publish to \"" + request.subject + '"')) forbidden.push_back(id);
  }
  for (const auto id : forbidden) {
    answer(id, {.status = Answer::Status::forbidden, .error = complaint_});
  }
}

void Client::expire() {
  auto error = "NATS did not answer within " + core::describe(options_.request_timeout);
  if (!complaint_.empty()) error += "; its last complaint was: " + complaint_;
  const auto now = Deadline::clock::now();
  while (!requests_.empty() && requests_.begin()->second.due <= now) {
    answer(requests_.begin()->first, {.status = Answer::Status::unknown, .error = error});
  }
  if (!requests_.empty()) expiry_.start(requests_.begin()->second.due, [this] { expire(); });
  after_events_();
}

void Client::drop(const net::Fault& cause) {
  wire_.reset();
  orders_.clear();
  inboxes_.clear();
  complaint_.clear();
  const auto unanswered = std::exchange(requests_, {});
  went_down(cause);
  for (const auto& [id, request] : unanswered) {
    request.on_answer({.status = Answer::Status::unknown, .error = cause.text});
  }
}

net::Task Client::guarded(void (Client::*member)()) {
  return [weak = std::weak_ptr(self_), member] {
    if (const auto self = weak.lock()) ((*self)->*member)();
  };
}

}  // namespace ferry::nats
