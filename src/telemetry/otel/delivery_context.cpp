#include "telemetry/otel/delivery_context.hpp"

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>

#include <opentelemetry/context/runtime_context.h>

namespace ferry::otel {
namespace {

namespace nostd = opentelemetry::nostd;
using opentelemetry::context::Context;
using opentelemetry::context::ContextValue;
using opentelemetry::context::RuntimeContext;
using opentelemetry::context::RuntimeContextStorage;
using opentelemetry::context::Token;

/// Says which attempt a context belongs to. Every context that is derived from it inherits this.
constexpr const char* attempt_key = "ferry.attempt";

struct Shard {
  std::mutex mutex;
  std::unordered_map<const Message*, Context> contexts;
};

Shard& shard_of(const Message& message) {
  // Never destroyed, since an app that is a global drains after the statics of functions are gone.
  static auto& shards = *new std::array<Shard, 61>;
  return shards[reinterpret_cast<std::uintptr_t>(&message) % shards.size()];
}

std::optional<Context> context_of_current_delivery() {
  const Message* message = Message::current();
  if (message == nullptr) return std::nullopt;
  Shard& shard = shard_of(*message);
  const std::lock_guard lock(shard.mutex);
  const auto found = shard.contexts.find(message);
  return found != shard.contexts.end() ? std::optional(found->second) : std::nullopt;
}

bool same_attempt(const Context& left, const Context& right) {
  return left.GetValue(attempt_key) == right.GetValue(attempt_key);
}

/// Within a delivery, only what was attached in that same attempt hides the delivery's context.
class DeliveryStorage : public RuntimeContextStorage {
 public:
  explicit DeliveryStorage(nostd::shared_ptr<const RuntimeContextStorage> inner)
      : owner_(std::move(inner)), inner_(const_cast<RuntimeContextStorage&>(*owner_)) {}

  Context GetCurrent() noexcept override {
    const Context attached = inner_.GetCurrent();
    const auto delivery = context_of_current_delivery();
    return delivery && !same_attempt(attached, *delivery) ? *delivery : attached;
  }

  nostd::unique_ptr<Token> Attach(const Context& context) noexcept override {
    const auto delivery = context_of_current_delivery();
    if (!delivery || same_attempt(context, *delivery)) return inner_.Attach(context);
    return inner_.Attach(Context(context).SetValue(attempt_key, delivery->GetValue(attempt_key)));
  }

  bool Detach(Token& token) noexcept override { return inner_.Detach(token); }

 private:
  nostd::shared_ptr<const RuntimeContextStorage> owner_;
  RuntimeContextStorage& inner_;  // The API lends its storage only as const.
};

}  // namespace

void follow_deliveries() {
  static std::once_flag once;
  std::call_once(once, [] {
    RuntimeContext::SetRuntimeContextStorage(nostd::shared_ptr<RuntimeContextStorage>(
        new DeliveryStorage(RuntimeContext::GetConstRuntimeContextStorage())));
  });
}

DeliveryContext::DeliveryContext(const Message& message, Context context) : message_(message) {
  static std::atomic<std::uint64_t> attempts = 0;
  const Context marked = context.SetValue(attempt_key, ContextValue(++attempts));
  Shard& shard = shard_of(message);
  const std::lock_guard lock(shard.mutex);
  shard.contexts.insert_or_assign(&message, marked);
}

DeliveryContext::~DeliveryContext() {
  Shard& shard = shard_of(message_);
  std::unique_lock lock(shard.mutex);
  // It may hold the last reference to a span, whose processor may ask for the active context.
  const auto removed = shard.contexts.extract(&message_);
  lock.unlock();
}

}  // namespace ferry::otel
