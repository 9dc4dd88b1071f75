#include "drivers/nats/sender.hpp"

#include <utility>

#include "core/random.hpp"

namespace ferry::nats {

Sender::Sender(Client& client, const DriverContext& context)
    : client_(client),
      jetstream_(client, context.logger, client.options().create),
      names_(context.header_prefix) {}

void Sender::when_fit(const Stream& stream, Deadline deadline, net::Task task, net::OnFault fail) {
  auto& check = checks_.try_emplace(stream.name, client_.loop()).first->second;
  check.passed.pass(deadline, std::move(task), std::move(fail));
  if (check.passed.is_open() || std::exchange(check.under_way, true)) return;
  jetstream_.ensure(
      stream,
      [&check] {
        check.under_way = false;
        check.passed.open();
      },
      [&check](const net::Fault& cause) {
        check.under_way = false;
        check.passed.turn_away(cause);
      });
}

void Sender::store(const Stream& stream, Frame frame, OnResult on_result) {
  frame.subject = stream.subject;
  auto& check = checks_.try_emplace(stream.name, client_.loop()).first->second;
  client_.request(std::move(frame), [&check, done = std::move(on_result)](const Answer& answer) {
    // The stream may have been deleted, so the next message checks again.
    if (answer.status == Answer::Status::no_responders) check.passed.shut({answer.error});
    done(publish_result(answer));
  });
}

Frame Sender::frame_for(Envelope message, Duration delay) const {
  auto headers = core::flatten(message, names_);
  if (delay > Duration::zero()) {
    const auto now = std::chrono::ceil<Duration>(std::chrono::system_clock::now());
    headers.set(names_.not_before, core::to_wire(now + delay));
    headers.add(std::string(deduplication_header), std::string(delayed_id_prefix) + core::new_id());
  }
  return {.body = std::move(message.body), .headers = write_headers(headers)};
}

}  // namespace ferry::nats
