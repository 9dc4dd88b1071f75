#include "engine/model_broker.hpp"

#include <algorithm>
#include <utility>

#include <gtest/gtest.h>

namespace ferry::engine {
namespace {

bool is_copy(const Step& step) {
  return step.action == Action::copy_to_retry || step.action == Action::copy_to_dead_letter;
}

bool is_mark(const Step& step) {
  return step.action == Action::mark || step.action == Action::unmark;
}

}  // namespace

void ModelBroker::add(const Envelope& message, int returns, int marks) {
  messages_[++last_place_] = {
      .message = std::make_shared<const Envelope>(message), .deliveries = returns, .marks = marks};
}

void ModelBroker::take_steps_of(Flow& flow) {
  std::vector<Step> steps;
  flow.take_steps(steps);
  for (Step& step : steps) {
    EXPECT_TRUE(unfinished.contains(step.token.id)) << "a finished delivery was settled again";
    if (step.action == Action::mark) {
      EXPECT_TRUE(under_way_.empty()) << "a mark did not wait for earlier settlements";
    }
    EXPECT_TRUE(under_way_.insert(step.token.id).second) << "a delivery had two steps at once";
    EXPECT_LE(step.delay, plan_.can.max_retry_delay);
    EXPECT_NE(step.action, plan_.can.counts_attempts ? Action::copy_to_retry : Action::postpone);
    steps_.push_back(std::move(step));
  }
}

void ModelBroker::hand_out() {
  const auto held =
      std::ranges::count_if(messages_, [](const auto& entry) { return entry.second.holder != 0; });
  if (static_cast<std::size_t>(held) >= plan_.spec.prefetch) return;
  const bool blocks = plan_.can.blocks_keys && plan_.spec.ordering == Ordering::key;
  std::set<std::string> blocked;
  for (auto& [place, stored] : messages_) {
    const std::string& key = *stored.message->key;
    if (blocks && stored.due > clock_.now()) blocked.insert(key);
    if (stored.holder != 0 || stored.due > clock_.now() || blocked.contains(key)) continue;

    stored.holder = ++last_token_;
    Delivery delivery{.message = stored.message,
                      .token = {stored.holder},
                      .redeliveries = static_cast<std::uint32_t>(stored.deliveries++)};
    if (plan_.can.counts_attempts) delivery.broker_attempt = stored.deliveries;
    if (stored.due == Clock::TimePoint()) delivery.position = Position{key.front(), place};
    news_.emplace_back([this, delivery](Flow& flow) mutable {
      unfinished.insert(delivery.token.id);
      flow.admit(delivery, {});
    });
    return;
  }
}

void ModelBroker::apply_step(bool fail) {
  if (steps_.empty()) return;
  const Step step = std::move(steps_.front());
  steps_.pop_front();
  const StepResult result = carry_out(step, fail);
  const bool moved = result.status == StepStatus::done && plan_.can.atomic_copies;
  const bool finishes =
      result.status == StepStatus::stale || (is_copy(step) ? moved : !is_mark(step));
  news_.emplace_back([this, step, result, finishes](Flow& flow) {
    under_way_.erase(step.token.id);
    if (finishes) unfinished.erase(step.token.id);
    flow.step_finished(result);
  });
}

StepResult ModelBroker::carry_out(const Step& step, bool fail) {
  const auto found = std::ranges::find(messages_, step.token.id,
                                       [](const auto& entry) { return entry.second.holder; });
  if (found == messages_.end()) return {step.ticket, StepStatus::stale};
  Stored& stored = found->second;
  if (fail) {
    if (!is_copy(step) && !is_mark(step)) stored.holder = 0;
    return {step.ticket, StepStatus::failed};
  }
  if (is_mark(step)) {
    const int marks = step.action == Action::mark ? stored.marks + 1 : 0;
    return {.ticket = step.ticket, .marks = std::exchange(stored.marks, marks)};
  }

  const Clock::TimePoint due = clock_.now() + step.delay;
  if (step.action == Action::copy_to_dead_letter) dead_lettered.insert(step.copy->id);
  if (step.action == Action::release) {
    stored.holder = 0;
  } else if (step.action == Action::postpone) {
    stored = {stored.message, due, 0, stored.deliveries};
  } else if (step.action == Action::copy_to_retry) {
    (plan_.can.atomic_copies ? stored : messages_[++last_place_]) = {step.copy, due};
  } else if (!is_copy(step) || plan_.can.atomic_copies) {
    messages_.erase(found);
  }
  return {step.ticket};
}

void ModelBroker::tell(Flow& flow) {
  if (news_.empty()) return;
  const auto event = std::move(news_.front());
  news_.pop_front();
  event(flow);
}

void ModelBroker::drop_link() {
  for (auto& [place, stored] : messages_) stored.holder = 0;
  news_.emplace_back([last = last_token_](Flow& flow) {
    flow.recall([&](Token token) { return token.id <= last; });
  });
}

bool ModelBroker::holds_unmarked(Token token) const {
  return std::ranges::any_of(messages_, [&](const auto& entry) {
    return entry.second.holder == token.id && entry.second.marks == 0;
  });
}

std::multiset<std::string> ModelBroker::stored() const {
  std::multiset<std::string> ids;
  for (const auto& [place, entry] : messages_) ids.insert(entry.message->id);
  return ids;
}

}  // namespace ferry::engine
