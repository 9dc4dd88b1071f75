#include "policy/binding.hpp"

#include <ferry/error.hpp>

#include "core/text.hpp"

namespace ferry::policy {
namespace {

template <class Field, class Value>
void replace(Field& field, const std::optional<Value>& value) {
  if (value) field = *value;
}

template <class Value>
void replace(std::optional<Value>& field, const std::optional<Value>& value) {
  if (value) field = value;
}

bool changes_delays(const RetryBinding& binding) {
  return binding.delay || binding.backoff || binding.factor || binding.max_delay;
}

void apply(const RetryBinding& binding, Retry& retry) {
  replace(retry.attempts, binding.attempts);
  replace(retry.delay, binding.delay);
  replace(retry.backoff, binding.backoff);
  replace(retry.factor, binding.factor);
  replace(retry.max_delay, binding.max_delay);
  replace(retry.jitter, binding.jitter);
  if (changes_delays(binding)) retry.delay_for = nullptr;
}

void apply(const ConsumerBinding& binding, ConsumerDefinition& consumer, const Retry& by_default) {
  ConsumerOptions& options = consumer.options;
  replace(consumer.queue, binding.queue);
  replace(options.group, binding.group);
  replace(options.via, binding.via);
  replace(options.concurrency, binding.concurrency);
  replace(options.prefetch, binding.prefetch);
  replace(options.dead_letters, binding.dead_letters);
  replace(options.sealed_for, binding.sealed_for);

  const RetryBinding& retry = binding.retry;
  if (!retry.attempts && !retry.jitter && !changes_delays(retry)) return;
  if (!options.retry) options.retry = by_default;
  apply(retry, *options.retry);
  for (HandlerDefinition& handler : consumer.handlers) {
    if (handler.retry) apply(retry, *handler.retry);
  }
}

std::string listed(const std::set<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + core::quote(name);
  return text.empty() ? "none" : text;
}

}  // namespace

bool bind(ConsumerDefinition& consumer, const Options& app) {
  ConsumerOptions& options = consumer.options;
  const bool only_offered = consumer.queue.empty() && !options.name.empty();
  if (options.name.empty()) {
    options.name = consumer.queue + (options.group.empty() ? "" : "/" + options.group);
  }

  const auto found = app.bindings.consumers.find(options.name);
  if (found == app.bindings.consumers.end()) return !app.bindings.only_listed && !only_offered;
  apply(found->second, consumer, app.defaults.retry);
  return found->second.enabled.value_or(true);
}

void check_bindings(const Options& app, const std::set<std::string>& consumer_names) {
  for (const auto& [name, binding] : app.bindings.consumers) {
    const std::string about = "the binding of " + core::quote(name) + origin_of(name, app.bindings);
    if (!consumer_names.contains(name)) {
      throw ConfigError(about + " names no consumer; the app has " + listed(consumer_names));
    }
    if (binding.via && !binding.via->empty() && !app.brokers.contains(*binding.via)) {
      throw ConfigError(about + " names the broker " + core::quote(*binding.via) +
                        ", which is not one of the app's");
    }
  }
}

std::string origin_of(const std::string& consumer_name, const Bindings& bindings) {
  const auto found = bindings.consumers.find(consumer_name);
  if (found == bindings.consumers.end() || found->second.origin.empty()) return {};
  return " (bound at " + printable(found->second.origin) + ")";
}

}  // namespace ferry::policy
