#include "drivers/nats/consumer.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace ferry::nats {
namespace {

/// Null for a copy.
const char* ack_for(Action action) {
  switch (action) {
    case Action::ack:
      return "+ACK";
    case Action::reject:
      return "+TERM";
    case Action::release:
    case Action::postpone:
      return "-NAK";
    case Action::copy_to_retry:
    case Action::copy_to_dead_letter:
      break;
  }
  return nullptr;
}

}  // namespace

Consumer::Consumer(net::EventLoop& loop, Options options, std::shared_ptr<Wires> wires,
                   const DriverContext& context, Topology topology, std::size_t prefetch,
                   Receiver& receiver)
    : Attachment(loop, receiver, options.request_timeout),
      options_(std::move(options)),
      topology_(std::move(topology)),
      prefetch_(prefetch),
      client_(loop, options_, std::move(wires), observer(), [this] { flush(); }),
      jetstream_(client_, context.logger, options_.create),
      sender_(client_, context),
      puller_(
          client_, topology_.work, prefetch,
          [this](Received message, Origin origin) {
            arrivals_.push_back({std::move(message), origin, lease_from_now()});
          },
          observer().down),
      scheduler_(client_, sender_, topology_, context.logger, observer().down) {}

void Consumer::prepare() {
  if (!client_.is_up() || std::exchange(preparing_, true)) return;
  jetstream_.ensure(
      topology_,
      [this](const ConsumerFacts& facts) {
        preparing_ = false;
        // Acks name only a sequence, so those for an earlier stream would remove others' messages.
        if (std::exchange(created_, facts.created) != facts.created) {
          arrivals_.clear();
          for (auto& [sequence, held] : held_) held.leased_until = {};
        }
        prepared({.dead_letter_queue = topology_.dead_letter_queue, .lease = facts.ack_wait});
      },
      [this](const net::Fault& cause) {
        preparing_ = false;
        interrupted(cause);
      });
}

void Consumer::advance() {
  if (!client_.is_up()) {
    puller_.forget();
    scheduler_.forget();
  }
  if (!closing()) deliver_arrivals();
  recall_lost();

  if (ready() && fetching()) {
    const auto taken = held_.size() - finishing_ + arrivals_.size();
    puller_.pull(prefetch_ - std::min(taken, prefetch_));
    scheduler_.run();
  } else {
    puller_.stop();
    scheduler_.stop();
  }

  if (!closing() || has_steps_under_way()) return;
  if (!ready()) return detached();
  give_back();
  if (puller_.is_stopped() && scheduler_.is_stopped() && !giving_back_ && arrivals_.empty()) {
    detached();
  }
}

void Consumer::deliver_arrivals() {
  std::vector<Delivery> deliveries;
  for (; !arrivals_.empty(); arrivals_.pop_front()) {
    auto& arrival = arrivals_.front();
    if (continues(arrival)) continue;
    const auto& origin = arrival.origin;
    if (held_.size() >= prefetch_ || held_.contains(origin.sequence)) break;

    auto message =
        read_message(arrival.message.headers, std::move(arrival.message.body), sender_.names());
    if (message->id.empty()) message->id = origin.id();
    held_.emplace(origin.sequence, Held{++last_epoch_, std::move(arrival.message.reply),
                                        origin.stored_at, arrival.leased_until});
    deliveries.push_back({.message = std::move(message),
                          .token = {origin.sequence, last_epoch_},
                          .redeliveries = origin.deliveries - 1});
  }
  recall_lost();
  if (!deliveries.empty()) receiver().deliver(deliveries);
}

// A server that has restarted offers again what it had handed out.
bool Consumer::continues(const Arrival& arrival) {
  const auto found = held_.find(arrival.origin.sequence);
  if (found == held_.end() || found->second.finishing) return false;
  auto& held = found->second;
  if (held.stored_at != arrival.origin.stored_at || held.leased_until <= Deadline::clock::now()) {
    lose({found->first, held.epoch});
    return false;
  }
  held.ack_subject = arrival.message.reply;
  return true;
}

// What is held goes back too: a delivery may have crossed the engine's decision to close.
void Consumer::give_back() {
  if (giving_back_) return;
  std::vector<Frame> naks;
  for (auto& [sequence, held] : std::exchange(held_, {})) {
    if (Deadline::clock::now() < held.leased_until) {
      naks.push_back({std::move(held.ack_subject), "-NAK"});
    }
  }
  for (auto& arrival : std::exchange(arrivals_, {})) {
    naks.push_back({std::move(arrival.message.reply), "-NAK"});
  }
  giving_back_ = !naks.empty();
  send_acks(std::move(naks), [this](const Answer&) { giving_back_ = false; });
}

void Consumer::perform(std::vector<Step> steps) {
  std::vector<Frame> acks;
  std::vector<Step> finals;
  for (auto& step : steps) {
    auto* held = find(step.token);
    if (held == nullptr) {
      report(step.ticket, StepStatus::stale, "the lease ran out");
    } else if (const auto* ack = ack_for(step.action)) {
      held->finishing = true;
      acks.push_back({std::move(held->ack_subject), ack});
      finals.push_back(std::move(step));
    } else {
      copy(step);
    }
  }
  finishing_ += finals.size();
  send_acks(std::move(acks), [this, finals = std::move(finals)](const Answer& answer) {
    finishing_ -= finals.size();
    const bool confirmed = answer.status == Answer::Status::replied;
    for (const auto& step : finals) {
      held_.erase(step.token.id);
      report(step.ticket, confirmed ? StepStatus::done : StepStatus::failed, answer.error);
    }
  });
}

void Consumer::copy(const Step& step) {
  const bool retry = step.action == Action::copy_to_retry;
  if (!retry && !topology_.dead_letters) return abandon(step, "dead letters are off");
  const auto delay = retry ? step.delay : Duration::zero();
  const auto& for_retry = delay > Duration::zero() ? topology_.delayed : topology_.work;
  const auto& stream = retry ? for_retry : *topology_.dead_letters;

  const auto store = [this, step, &stream, delay] {
    try {
      sender_.store(stream, sender_.frame_for(*step.copy, delay),
                    [this, step](const PublishResult& result) {
                      if (result.status != PublishStatus::confirmed) {
                        return abandon(step, result.error);
                      }
                      report(step.ticket, StepStatus::done);
                    });
    } catch (const ConfigError& error) {
      abandon(step, error.what());
    }
  };
  // The check's own requests have deadlines.
  sender_.when_fit(stream, Deadline::max(), store,
                   [this, step](const net::Fault& cause) { abandon(step, cause.text); });
}

void Consumer::abandon(const Step& step, const std::string& cause) {
  if (ack_for(step.action) != nullptr && find(step.token) != nullptr) held_.erase(step.token.id);
  report(step.ticket, StepStatus::failed, cause);
}

void Consumer::renew(const std::vector<Token>& tokens) {
  std::vector<Frame> progress;
  std::vector<Token> asked;
  for (const auto token : tokens) {
    const auto* held = find(token);
    if (held == nullptr || held->finishing) continue;
    progress.push_back({held->ack_subject, "+WPI"});
    asked.push_back(token);
  }
  const auto leased_until = lease_from_now();
  send_acks(std::move(progress), [this, asked, leased_until](const Answer& answer) {
    if (answer.status != Answer::Status::replied) return;
    for (const auto token : asked) {
      const auto found = held_.find(token.id);
      if (found == held_.end() || found->second.epoch != token.epoch) continue;
      found->second.leased_until = leased_until;
    }
  });
  advance();
}

void Consumer::send_acks(std::vector<Frame> acks, Client::OnAnswer on_answer) {
  if (acks.empty()) return;
  puller_.when_tidy([this, acks = std::move(acks), on_answer = std::move(on_answer)]() mutable {
    auto last = std::move(acks.back());
    acks.pop_back();
    for (auto& ack : acks) client_.send(std::move(ack));
    client_.request(std::move(last), std::move(on_answer));
  });
}

Consumer::Held* Consumer::find(Token token) {
  const auto found = held_.find(token.id);
  if (found == held_.end() || found->second.epoch != token.epoch) return nullptr;
  auto& held = found->second;
  if (held.finishing || Deadline::clock::now() < held.leased_until) return &held;
  lose(token);
  return nullptr;
}

// A little short, as the server's clock starts before a message arrives.
Deadline Consumer::lease_from_now() const {
  return Deadline::clock::now() + info().lease * 9 / 10;
}

void Consumer::lose(Token token) {
  held_.erase(token.id);
  lost_epochs_.push_back(token.epoch);
}

void Consumer::recall_lost() {
  if (lost_epochs_.empty()) return;
  const std::unordered_set lost(lost_epochs_.begin(), lost_epochs_.end());
  lost_epochs_.clear();
  receiver().recall([&lost](Token token) { return lost.contains(token.epoch); });
}

}  // namespace ferry::nats
