#include "policy/plan.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <ferry/detail/rules.hpp>
#include <ferry/error.hpp>

#include "core/text.hpp"
#include "policy/backoff.hpp"

namespace ferry::policy {
namespace {

constexpr int max_concurrency = 1'000'000;
constexpr int max_prefetch = 2 * max_concurrency;
constexpr int least_default_prefetch = 16;

void require(bool holds, const std::string& mistake) {
  if (!holds) throw ConfigError(mistake);
}

void check_timeout(const std::string& name, std::optional<Duration> timeout) {
  require(!timeout || detail::valid_timeout(*timeout),
          name + " must be more than zero, and at most 100 years");
}

void check_delay(const std::string& name, Duration delay) {
  require(detail::valid_delay(delay), name + " must be between zero and 100 years");
}

int concurrency_of(const ConsumerOptions& options, const ConsumerDefaults& defaults) {
  const int concurrency = options.concurrency.value_or(defaults.concurrency);
  require(concurrency >= 1 && concurrency <= max_concurrency,
          "concurrency must be between 1 and 1,000,000");
  return concurrency;
}

int prefetch_of(const ConsumerOptions& options, int concurrency) {
  const int prefetch = options.prefetch.value_or(std::max(2 * concurrency, least_default_prefetch));
  require(prefetch >= concurrency && prefetch <= max_prefetch,
          "prefetch must be between the concurrency and 2,000,000");
  return prefetch;
}

DeadLetters dead_letters_of(const ConsumerDefinition& consumer, const ConsumerDefaults& defaults) {
  DeadLetters chosen;
  if (consumer.options.dead_letters) {
    chosen = *consumer.options.dead_letters;
  } else if (defaults.dead_letters) {
    chosen = defaults.dead_letters(consumer.queue);
  }
  require(!chosen.enabled || chosen.queue != consumer.queue,
          "it cannot be its own dead-letter queue");
  return chosen;
}

Retry retry_of(const std::optional<Retry>& given, const Retry& fallback, bool at_most_once) {
  Retry retry = given.value_or(fallback);
  check(retry);
  if (at_most_once) {
    require(!given || given->attempts == 1, "at_most_once leaves nothing to retry");
    retry.attempts = 1;
  }
  return retry;
}

Handler resolve(const HandlerDefinition& handler, const Plan& plan,
                const ConsumerDefaults& defaults) {
  require(static_cast<bool>(handler.run) != static_cast<bool>(handler.start),
          "a handler needs either run or start");
  auto timeout = handler.timeout ? handler.timeout : plan.options.timeout;
  if (!timeout) timeout = defaults.timeout;
  check_timeout("a timeout", timeout);
  return {handler.run, handler.start,
          retry_of(handler.retry, plan.retry, plan.options.at_most_once), timeout};
}

/// Refuses delays that the broker cannot honour, and tells it of those that it will store.
void plan_delays(Plan& plan) {
  const Capabilities& can = plan.can;
  const bool waits_in_place = plan.ordering == Ordering::key && !can.blocks_keys;
  std::set<Duration> stored;
  plan.spec.max_attempts = 1;
  for (const Handler& handler : plan.handlers) {
    const Retry& retry = handler.retry;
    plan.spec.max_attempts = std::max(plan.spec.max_attempts, retry.attempts);
    if (waits_in_place) {
      require(total_delay(retry) <= can.max_hold,
              "key order holds a message through " + core::describe(total_delay(retry)) +
                  " of retries, and this broker allows " + core::describe(can.max_hold));
      continue;
    }
    require(longest_delay(retry) <= std::max(can.max_retry_delay, can.in_process_delay),
            "a retry would wait " + core::describe(longest_delay(retry)) +
                ", and this broker can store " + core::describe(can.max_retry_delay) +
                ": lower the delay or max_delay");
    for (const Duration delay : known_delays(retry)) {
      if (delay > can.in_process_delay) stored.insert(delay);
    }
  }
  plan.spec.retry_delays.assign(stored.begin(), stored.end());
}

Plan make_plan(const ConsumerDefinition& consumer, const Options& app, Capabilities can) {
  const ConsumerOptions& options = consumer.options;
  require(!consumer.queue.empty(), "the queue's name is empty");
  const Ordering ordering = options.ordering.value_or(can.default_ordering);
  require(ordering != Ordering::partition || can.partitions,
          "this broker has no partitions: order by key instead");
  require(!options.topic || can.topics,
          "this broker has no topics: publish to a queue for each group");
  require(!options.topic || !options.group.empty(),
          "a topic's consumer needs a group, such as {.group = \"billing\"}");
  // The broker never sees a derived key, and ordering by the stored one would shuffle the derived.
  const bool wrong_key = options.key_from && std::exchange(can.blocks_keys, false);

  const int concurrency = concurrency_of(options, app.defaults);
  Plan plan{.spec = {.queue = consumer.queue,
                     .group = options.group,
                     .prefetch = static_cast<std::size_t>(prefetch_of(options, concurrency)),
                     .ordering = wrong_key ? Ordering::none : ordering,
                     .dead_letters = dead_letters_of(consumer, app.defaults),
                     .broker = options.broker,
                     .topic = options.topic},
            .options = options,
            .concurrency = static_cast<std::size_t>(concurrency),
            .ordering = ordering,
            .routes = Routes(consumer.handlers),
            .handlers = {},
            .retry = retry_of(options.retry, app.defaults.retry, options.at_most_once),
            .on_error = consumer.on_error,
            .can = can,
            .names = core::WireNames(app.header_prefix),
            .requeue_delay = app.requeue_delay};
  for (const HandlerDefinition& handler : consumer.handlers) {
    plan.handlers.push_back(resolve(handler, plan, app.defaults));
  }
  plan_delays(plan);
  return plan;
}

}  // namespace

Plan Plan::make(const ConsumerDefinition& definition, const Options& app,
                const Capabilities& broker) {
  try {
    return make_plan(definition, app, broker);
  } catch (const ConfigError& mistake) {
    throw ConfigError("the consumer of " + core::quote(definition.queue) + ": " + mistake.what());
  }
}

QueueSpec spec_for(const std::string& queue, const ConsumerOptions& options, const Options& app,
                   const Capabilities& broker) {
  const HandlerDefinition any{.run = [](const Message&) { return Outcome::ack(); }};
  return Plan::make({.queue = queue, .options = options, .handlers = {any}}, app, broker).spec;
}

void check(const Options& options) {
  require(options.max_running.value_or(1) >= 1, "max_running must be at least 1");
  require(options.max_pending_publishes >= 1, "max_pending_publishes must be at least 1");
  require(options.max_pending_bytes >= 1, "max_pending_bytes must be at least 1");
  require(!options.header_prefix.empty(), "header_prefix must not be empty");
  check_delay("drain_timeout", options.drain_timeout);
  check_timeout("requeue_delay", options.requeue_delay);
  check_timeout("exit_when_idle", options.exit_when_idle);
  check_timeout("connect_timeout", options.connect_timeout);
  check_timeout("operation_timeout", options.operation_timeout);
}

}  // namespace ferry::policy
