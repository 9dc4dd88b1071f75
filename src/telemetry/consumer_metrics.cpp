#include <algorithm>
#include <array>
#include <map>

#include "telemetry/families.hpp"
#include "telemetry/labels.hpp"

namespace ferry::telemetry {
namespace {

enum class Kind { flag, level, count };

struct Reading {
  const char* name;
  Kind kind;
  const char* help;
  std::uint64_t (*of)(const ConsumerStatus&);
};

template <auto Member>
std::uint64_t field(const ConsumerStatus& status) {
  return status.*Member;
}

template <ConsumerState... States>
std::uint64_t is(const ConsumerStatus& status) {
  return ((status.state == States) || ...) ? 1 : 0;
}

constexpr auto readings = std::to_array<Reading>({
    {"ferry_consumer_up", Kind::flag, "Whether the consumer is running or paused.",
     is<ConsumerState::running, ConsumerState::paused>},
    {"ferry_consumer_paused", Kind::flag, "Whether the application has paused the consumer.",
     is<ConsumerState::paused>},
    {"ferry_consumer_stalled", Kind::flag, "Whether ordering keeps a free worker idle.",
     field<&ConsumerStatus::stalled>},
    {"ferry_circuit_open", Kind::flag, "Whether the circuit breaker has tripped.",
     field<&ConsumerStatus::circuit_open>},
    {"ferry_messages_in_flight", Kind::level, "Messages received and not yet settled.",
     field<&ConsumerStatus::in_flight>},
    {"ferry_handlers_running", Kind::level, "Messages in a handler.",
     field<&ConsumerStatus::running>},
    {"ferry_handlers_stuck", Kind::level, "Handlers that are past stuck_after.",
     field<&ConsumerStatus::stuck>},
    {"ferry_dead_letters_total", Kind::count, "Messages dead-lettered.",
     field<&ConsumerStatus::dead_lettered>},
    {"ferry_lost_settlements_total", Kind::count, "Settlements that failed or came too late.",
     field<&ConsumerStatus::lost_settlements>},
    {"ferry_reconnects_total", Kind::count, "Times that the consumer regained its broker.",
     field<&ConsumerStatus::reconnects>},
});

}  // namespace

Families consumer_metrics(std::span<const ConsumerStatus> consumers) {
  Families families;
  for (const Reading& reading : readings) {
    // A consumer that drains and its successor have one name, and a series must not come twice.
    std::map<std::string, std::uint64_t> by_name;
    for (const ConsumerStatus& consumer : consumers) {
      if (consumer.state == ConsumerState::stopped) continue;
      std::uint64_t& value = by_name[exportable(consumer.name)];
      value += reading.of(consumer);
      if (reading.kind == Kind::flag) value = std::min<std::uint64_t>(value, 1);
    }
    using prometheus::MetricType;
    families.push_back({reading.name,
                        reading.help,
                        reading.kind == Kind::count ? MetricType::Counter : MetricType::Gauge,
                        {}});
    for (const auto& [name, value] : by_name) {
      add_value(families.back(), {{"consumer", name}}, static_cast<double>(value));
    }
  }
  return families;
}

}  // namespace ferry::telemetry
