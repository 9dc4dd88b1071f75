#include "drivers/rabbitmq/publisher.hpp"

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "drivers/rabbitmq/connector.hpp"
#include "drivers/rabbitmq/direct_reply.hpp"

namespace ferry::rabbitmq {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_unconfirmed = 16'384;
/// A delayed message is confirmed by a level, so its own queue is looked for this often.
constexpr Duration exit_trusted_for = 2s;
/// Deadlines this close together are met by one sweep, a little early.
constexpr Duration sweep_ahead = 5ms;

Deadline now() {
  return Deadline::clock::now();
}

bool is_missing(const Fault& fault, const std::string& name) {
  return fault.code == AMQP_NOT_FOUND && fault.text.find(core::quote(name)) != std::string::npos;
}

std::string no_group(const std::string& topic) {
  return "the topic " + core::quote(topic) +
         " has no group to keep the message: declare one, or start its consumer first";
}

}  // namespace

void Publisher::Slot::answer(PublishStatus status, std::string error) {
  const auto own = std::move(batch);
  own->results[index] = {.status = status, .error = std::move(error)};
  if (--own->unanswered == 0) own->done(std::move(own->results));
}

Publisher::Publisher(Connector& connector, const Options& options)
    : connector_(connector),
      levels_(options),
      shared_plan_(shared_plan(options)),
      timer_(connector.loop()) {}

void Publisher::publish(std::vector<Publication> publications, Deadline deadline,
                        Driver::PublishCallback done) {
  const std::size_t count = publications.size();
  if (count == 0) return done({});
  const auto batch = std::make_shared<Batch>(
      Batch{std::vector<PublishResult>(count), count, deadline, std::move(done)});
  for (std::size_t index = 0; index < count; ++index) {
    Slot slot{batch, index};
    Publication& publication = publications[index];
    if (publication.refusal.empty()) {
      waiting_.push_back({std::move(slot), std::move(publication)});
    } else {
      slot.answer(PublishStatus::refused, std::move(publication.refusal));
    }
  }
  watch(deadline);
  pump();
}

void Publisher::flush(Deadline deadline, std::function<void()> done) {
  flush_deadline_ = deadline;
  flushed_ = std::move(done);
  watch(deadline);
  pump();
}

void Publisher::pump() {
  if (!waiting_.empty() && !channel_) {
    Channel::Listener& listener = *this;
    channel_.emplace(connector_, listener);
  }
  while (!waiting_.empty() && send_first()) {
  }
  if (flushed_ && waiting_.empty() && unanswered_ == 0) std::exchange(flushed_, nullptr)();
}

/// Returns false if the first message has to wait.
bool Publisher::send_first() {
  if (!known_.confirming || declarer_ || known_.on_trial) return false;
  if (channel_->session().congested() || sent_.size() >= max_unconfirmed) return false;

  auto& [slot, it] = waiting_.front();
  if (const auto limit = channel_->session().largest_properties(); it.properties.size() > limit) {
    refuse_first("its headers are larger than a frame's " + std::to_string(limit) + " bytes");
    return true;
  }
  if (it.exchange.empty() && it.routing_key.starts_with(direct_reply_to) &&
      channel_->session().major_version() < 4 && !names_a_process(it.routing_key)) {
    refuse_first(core::quote(it.routing_key) + " is not an address that RabbitMQ gave a caller");
    return true;
  }
  if (Plan plan = prerequisites(it); !plan.empty()) {
    declare_for_first(std::move(plan));
    return false;
  }
  const Envelope& message = *it.message;
  Route route{it.exchange, it.user_id};
  if (message.body.size() > known_.accepted_size || !known_.accepted_routes.contains(route)) {
    if (unanswered_ > 0) return false;
    known_.on_trial = std::move(route);
  }

  channel_->send(AMQP_BASIC_PUBLISH_METHOD,
                 amqp_basic_publish_t{0, borrow(it.exchange), borrow(it.routing_key),
                                      it.mandatory ? 1 : 0, 0});
  channel_->send_content(it.properties, message.body);
  sent_.emplace_hint(
      sent_.end(), ++known_.last_tag,
      Sent{std::move(slot), std::move(it.exchange), std::move(it.routing_key),
           message.id.size() <= max_short_string ? message.id : "", std::move(it.properties),
           message.body.size(), std::hash<std::string_view>()(message.body), it.mandatory,
           it.delay_levels > 0, !it.topic.empty() && it.delay_levels == 0});
  ++unanswered_;
  waiting_.pop_front();
  return true;
}

Plan Publisher::prerequisites(const Publication& publication) const {
  Plan plan = known_.shared_plan_done ? Plan{} : shared_plan_;
  if (publication.delay_levels == 0) return plan;
  const auto seen = known_.delay_exits.find(publication.delayed_for);
  if (publication.delay_levels > known_.delay_levels || seen == known_.delay_exits.end() ||
      now() - seen->second > exit_trusted_for) {
    levels_.add_levels(plan, known_.delay_levels, publication.delay_levels);
    levels_.add_exit(plan, publication.delayed_for, Declaration::Need::exact);
  }
  return plan;
}

void Publisher::declare_for_first(Plan plan) {
  const Publication& first = waiting_.front().publication;
  const auto batch = waiting_.front().slot.batch;
  auto done = [this, batch, levels = first.delay_levels,
               exit = first.delayed_for](const Findings& findings) {
    declarer_.reset();
    if (!findings.fault) {
      known_.shared_plan_done = true;
      known_.delay_levels = std::max(known_.delay_levels, levels);
      std::erase_if(known_.delay_exits,
                    [](const auto& seen) { return now() - seen.second > exit_trusted_for; });
      if (levels > 0) known_.delay_exits[exit] = now();
    } else if (exit.topic && is_missing(*findings.fault, exit.name)) {
      refuse_for_topic(batch.get(), exit.name);
    } else if (!waiting_.empty() && waiting_.front().slot.batch == batch) {
      refuse_first(findings.fault->text);
    }
    pump();
  };
  declarer_.emplace(connector_, std::move(plan), batch->deadline, std::move(done));
}

void Publisher::refuse_first(const std::string& cause) {
  waiting_.front().slot.answer(PublishStatus::refused, cause);
  waiting_.pop_front();
}

/// Finding out for each in turn would keep other publishes waiting.
void Publisher::refuse_for_topic(const Batch* batch, const std::string& topic) {
  for (auto& [slot, publication] : waiting_) {
    if (slot.batch.get() != batch || publication.topic != topic) continue;
    slot.answer(PublishStatus::refused, no_group(topic));
  }
  std::erase_if(waiting_, [](const Waiting& waiting) { return !waiting.slot.batch; });
}

void Publisher::on_open() {
  channel_->send(AMQP_CONFIRM_SELECT_METHOD, amqp_confirm_select_t{});
}

void Publisher::on_method(const Method& method) {
  if (method.id == AMQP_CONFIRM_SELECT_OK_METHOD) {
    known_.confirming = true;
  } else if (method.id == AMQP_BASIC_ACK_METHOD) {
    const auto& ack = method.as<amqp_basic_ack_t>();
    on_confirm(ack.delivery_tag, ack.multiple != 0, true);
  } else if (method.id == AMQP_BASIC_NACK_METHOD) {
    const auto& nack = method.as<amqp_basic_nack_t>();
    on_confirm(nack.delivery_tag, nack.multiple != 0, false);
  }
  pump();
}

// A return has no tag. Returns come in the order of publishing, each before its message's ack.
void Publisher::on_content(Content& returned) {
  const std::string_view id = id_property(returned, pool_);
  const std::size_t body_hash = std::hash<std::string_view>()(returned.body);
  Sent* likeliest = nullptr;
  for (auto& [tag, sent] : sent_) {
    if (!sent.mandatory || sent.returned || sent.body_hash != body_hash || sent.id != id ||
        sent.routing_key != returned.routing_key || sent.exchange != returned.exchange) {
      continue;
    }
    // An exchange may route twins apart by their headers. A broker may change those, though, and a
    // return must never go unmatched.
    const bool same = has_headers_of(returned, sent.properties);
    if (same || likeliest == nullptr) likeliest = &sent;
    if (same) break;
  }
  if (likeliest != nullptr) likeliest->returned = true;
}

void Publisher::on_confirm(std::uint64_t tag, bool multiple, bool accepted) {
  const auto end = sent_.upper_bound(tag);
  for (auto next = multiple ? sent_.begin() : sent_.lower_bound(tag); next != end;) {
    if (next->second.slot.batch) conclude(next->second, accepted);
    next = sent_.erase(next);
  }
}

void Publisher::conclude(Sent& sent, bool accepted) {
  if (known_.on_trial) {
    known_.accepted_routes.insert(*known_.on_trial);
    known_.accepted_size = std::max(known_.accepted_size, sent.size);
  }
  if (accepted && !sent.returned) return answer(sent, PublishStatus::confirmed);

  const bool direct = sent.exchange.empty();
  const std::string key = core::quote(sent.routing_key);
  if (sent.returned && sent.to_topic) {
    answer(sent, PublishStatus::refused, no_group(sent.exchange));
  } else if (sent.returned) {
    if (sent.delayed) known_.delay_levels = 0;
    answer(sent, PublishStatus::refused,
           direct ? "the queue " + key + " does not exist: declare it first"
                  : "no queue is bound to " + core::quote(sent.exchange) + " for the key " + key);
  } else if (direct) {
    answer(sent, PublishStatus::refused, "the queue " + key + " refused it: it may be full");
  } else {
    answer(sent, PublishStatus::unknown,
           "a queue behind " + core::quote(sent.exchange) + " refused it, but others may have it");
  }
}

void Publisher::answer(Sent& sent, PublishStatus status, std::string error) {
  --unanswered_;
  known_.on_trial.reset();
  sent.slot.answer(status, std::move(error));
}

void Publisher::on_closed(const Fault& fault) {
  // The broker ignores all that follows the message that it objects to.
  const bool objected = fault.code == AMQP_ACCESS_REFUSED || fault.code == AMQP_NOT_FOUND ||
                        fault.code == AMQP_PRECONDITION_FAILED;
  const auto status =
      objected && unanswered_ == 1 ? PublishStatus::refused : PublishStatus::unknown;
  for (auto& [tag, sent] : sent_) {
    if (!sent.slot.batch) continue;
    const bool last = tag == known_.last_tag;
    if (last && status == PublishStatus::refused && sent.to_topic && fault.code == AMQP_NOT_FOUND) {
      refuse_for_topic(sent.slot.batch.get(), sent.exchange);
      answer(sent, status, no_group(sent.exchange));
    } else {
      answer(sent, last ? status : PublishStatus::unknown, fault.text);
    }
  }
  if (fault.permanent && !known_.confirming) {
    while (!waiting_.empty()) refuse_first(fault.text);
  }
  drop_channel();
  pump();
}

void Publisher::watch(Deadline deadline) {
  if (deadline >= next_expiry_) return;
  next_expiry_ = deadline;
  timer_.start(deadline - sweep_ahead / 2, [this] { expire(); });
}

void Publisher::expire() {
  const Deadline horizon = now() + sweep_ahead;
  Deadline next = Deadline::max();
  const auto is_due = [&](const Slot& slot) {
    const Deadline deadline = std::min(slot.batch->deadline, flush_deadline_);
    if (deadline > horizon) next = std::min(next, deadline);
    return deadline <= horizon;
  };
  const std::string trouble = connector_.trouble();
  for (auto& [tag, sent] : sent_) {
    if (sent.slot.batch && is_due(sent.slot)) answer(sent, PublishStatus::unknown, trouble);
  }
  for (Waiting& waiting : waiting_) {
    if (is_due(waiting.slot)) waiting.slot.answer(PublishStatus::refused, trouble);
  }
  std::erase_if(waiting_, [](const Waiting& waiting) { return !waiting.slot.batch; });
  // Nobody awaits what is left, and the broker may never confirm it.
  if (unanswered_ == 0 && !sent_.empty()) drop_channel();

  next_expiry_ = Deadline::max();
  watch(next);
  pump();
}

void Publisher::drop_channel() {
  declarer_.reset();
  channel_.reset();
  sent_.clear();
  known_ = {};
}

}  // namespace ferry::rabbitmq
