#include "engine/attempts.hpp"

#include <utility>

#include "core/text.hpp"
#include "engine/publish_batch.hpp"
#include "policy/copies.hpp"
#include "policy/limits.hpp"

namespace ferry::engine {
namespace {

const Hooks& hooks_of(const Job& job) {
  return job.station.options.hooks;
}

bool is_watched(const Job& job) {
  return !hooks_of(job).around_delivery.empty() || !hooks_of(job).on_delivery.empty();
}

bool succeeded(const DeliveryResult& result) {
  return result.verdict == Verdict::ack && !result.reason;
}

std::string redacted(const Job& job, std::string error) {
  if (!hooks_of(job).redact_error) return error;
  try {
    error = hooks_of(job).redact_error(job.message, std::move(error));
    return error.empty() ? "redacted" : error;
  } catch (...) {
    return "redact_error threw, so the text is withheld";
  }
}

/// For use in a `catch`.
void log_thrown(const Job& job, std::string_view text) {
  const std::string error = redacted(job, policy::text_of(std::current_exception()));
  job.message.log(LogLevel::error, text, {{"error", policy::bounded_error(error)}});
}

/// Why the handler must not see this message, if there is a reason.
std::optional<DeliveryResult> refusal_of(const Job& job) {
  const policy::Plan& plan = job.station.plan;
  if (auto excess = policy::excess(*job.envelope, job.message.limits(), plan.names)) {
    return policy::failed_for_good(Reason::decode, std::move(*excess));
  }
  if (job.unreadable) {
    auto result = policy::failed_for_good(Reason::decode, policy::text_of(job.unreadable));
    result.exception = job.unreadable;
    return result;
  }
  if (job.handler == nullptr) {
    const std::string& type = job.envelope->type;
    return policy::failed_for_good(Reason::no_handler,
                                   type.empty()
                                       ? "the message has no type, and there is no default handler"
                                       : "no handler takes the type " + core::quote(type));
  }
  // A broker's own counter includes releases and crashes, so it condemns no message unheard.
  if (job.attempt > job.handler->retry.attempts && !plan.can.counts_attempts) {
    return policy::failed_for_good(Reason::max_attempts, "the message has no attempt left");
  }
  return std::nullopt;
}

/// Waits for the publishes begun so far, and returns the first failure that nobody has seen.
std::exception_ptr await_publishes(Job& job) {
  std::exception_ptr unseen;
  for (const auto& batch : job.scope.take_publishes()) {
    std::exception_ptr failure = batch->unseen_failure();
    if (!unseen) unseen = std::move(failure);
  }
  return unseen;
}

/// Runs a user's function and waits for its publishes, whose failure counts as its own.
void run_to_the_end(Job& job, const auto& function) {
  try {
    function();
  } catch (...) {
    await_publishes(job);
    throw;
  }
  if (const auto failure = await_publishes(job)) std::rethrow_exception(failure);
}

bool error_handler_acks(Job& job, const DeliveryResult& result) {
  const auto& on_error = job.station.plan.on_error;
  if (!on_error) return false;
  try {
    Disposal disposal = Disposal::dead_letter;
    run_to_the_end(job, [&] {
      disposal = on_error({*result.reason, result.error, result.exception}, job.message);
    });
    return disposal == Disposal::ack;
  } catch (...) {
    log_thrown(job, "the error handler failed");
    return false;
  }
}

DeliveryResult decide(Job& job, const policy::Ending& ending) {
  const policy::Plan& plan = job.station.plan;
  const Retry& retry = job.handler != nullptr ? job.handler->retry : plan.retry;
  DeliveryResult result = job.refusal
                              ? *std::exchange(job.refusal, std::nullopt)
                              : policy::judge(ending, retry, job.attempt, job.station.phase);
  if (!result.error.empty()) result.error = redacted(job, std::move(result.error));
  if (result.verdict == Verdict::dead_letter && error_handler_acks(job, result)) {
    result.verdict = Verdict::ack;
  }
  if (plan.options.at_most_once) result.verdict = Verdict::ack;
  if (is_watched(job)) result.elapsed = std::chrono::steady_clock::now() - job.began;
  return result;
}

void unwind_hooks(Job& job, DeliveryResult& result) {
  for (; !job.after.empty(); job.after.pop_back()) {
    try {
      run_to_the_end(job, [&] { job.after.back()(result); });
    } catch (...) {
      if (succeeded(result)) {
        result = decide(job, {.exception = std::current_exception()});
        continue;
      }
      log_thrown(job, "a delivery hook failed");
      // What the error handler did in place of a dead letter may have been undone with the hook.
      if (result.verdict == Verdict::ack && !job.station.plan.options.at_most_once) {
        result.verdict = Verdict::dead_letter;
      }
    }
  }
}

void tell_listeners(Job& job, const DeliveryResult& result) {
  for (const auto& listener : hooks_of(job).on_delivery) {
    try {
      run_to_the_end(job, [&] { listener(job.message, result); });
    } catch (...) {
      log_thrown(job, "a delivery listener failed");
    }
  }
}

void log_result(const Job& job, const DeliveryResult& result) {
  const Message& message = job.message;
  if (succeeded(result)) return message.log(LogLevel::debug, "handled");
  if (result.verdict == Verdict::release) return message.log(LogLevel::debug, "releasing");

  const LogField error{"error", policy::bounded_error(result.error)};
  if (result.verdict == Verdict::retry) {
    return message.log(LogLevel::warn, "retrying",
                       {{"delay_ms", result.retry_delay.count()}, error});
  }
  const bool kept =
      result.verdict == Verdict::dead_letter && job.station.plan.spec.dead_letters.enabled;
  message.log(result.verdict == Verdict::ack ? LogLevel::warn : LogLevel::error,
              kept ? "dead-lettering" : "dropping a message that failed",
              {{"reason", to_string(*result.reason)}, error});
}

}  // namespace

std::shared_ptr<const Envelope> read(Job& job) {
  const policy::Plan& plan = job.station.plan;
  const Envelope& original = *job.envelope;
  if (policy::excess(original, job.message.limits(), plan.names)) return job.envelope;
  auto derived = std::make_shared<Envelope>(original);
  const auto derive = [&](const Derive& function, auto& field) {
    if (!function) return;
    if (auto value = function(original)) field = std::move(*value);
  };
  try {
    derive(plan.options.id_from, derived->id);
    if (derived->id.empty()) derived->id = original.id;
    derive(plan.options.key_from, derived->key);
    derive(plan.options.type_from, derived->type);
  } catch (...) {
    job.unreadable = std::current_exception();
    return job.envelope;
  }
  return derived;
}

bool begin_attempt(Job& job) {
  if (is_watched(job)) job.began = std::chrono::steady_clock::now();
  try {
    for (const auto& hook : hooks_of(job).around_delivery) {
      if (auto after = hook(job.message)) job.after.push_back(std::move(after));
    }
  } catch (...) {
    job.ending.exception = std::current_exception();
    return false;
  }
  job.refusal = refusal_of(job);
  return !job.refusal;
}

void run_handler(Job& job) {
  try {
    job.ending.outcome = job.handler->run(job.message);
  } catch (...) {
    job.ending.exception = std::current_exception();
  }
}

void start_handler(Job& job, const HandlerDefinition::Finish& finish) {
  try {
    job.handler->start(job.message, finish);
  } catch (...) {
    finish(Outcome::ack(), std::current_exception());
  }
}

DeliveryResult conclude_attempt(Job& job) {
  policy::Ending& ending = job.ending;
  const std::exception_ptr unseen = await_publishes(job);
  if (unseen && !ending.exception && ending.outcome.kind() == Outcome::Kind::ack) {
    ending.exception = unseen;
  }
  DeliveryResult result = decide(job, ending);
  if (ending.exception || ending.outcome.kind() != Outcome::Kind::ack) ending = {};
  unwind_hooks(job, result);
  tell_listeners(job, result);
  log_result(job, result);
  return result;
}

}  // namespace ferry::engine
