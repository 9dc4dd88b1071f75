#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/flow.hpp"

namespace ferry::engine {

class SteppedClock final : public Clock {
 public:
  [[nodiscard]] TimePoint now() const override { return time; }
  [[nodiscard]] Timestamp wall() const override { return {}; }
  Timer call_at(TimePoint due, std::function<void()> /*callback*/) override { return {due}; }
  void cancel(Timer /*timer*/) override {}

  TimePoint time{std::chrono::hours(1)};
};

/// A broker with any capabilities, which a test moves one event at a time. Steps and news each
/// travel in order, and take as long as the test likes. It checks the engine's half of the
/// contract.
class ModelBroker {
 public:
  ModelBroker(const policy::Plan& plan, const Clock& clock) : plan_(plan), clock_(clock) {}

  /// It has come back `returns` times, and has killed `marks` processes.
  void add(const Envelope& message, int returns, int marks);
  void take_steps_of(Flow& flow);

  // Each of these does one thing, if it can.

  void hand_out();
  void apply_step(bool fail);
  void tell(Flow& flow);
  /// Takes back all that is held, as a lost connection does.
  void drop_link();

  [[nodiscard]] bool quiet() const { return steps_.empty() && news_.empty(); }
  [[nodiscard]] std::multiset<std::string> stored() const;
  /// False if the delivery is stale.
  [[nodiscard]] bool holds_unmarked(Token token) const;

  std::set<std::string> dead_lettered;
  /// Deliveries that the engine has been told of, and that no step has finished.
  std::set<std::uint64_t> unfinished;

 private:
  struct Stored {
    std::shared_ptr<const Envelope> message;
    Clock::TimePoint due{};
    std::uint64_t holder = 0;  ///< The delivery's token.
    int deliveries = 0;
    int marks = 0;
  };

  StepResult carry_out(const Step& step, bool fail);

  const policy::Plan& plan_;
  const Clock& clock_;
  std::map<std::int64_t, Stored> messages_;
  std::int64_t last_place_ = 0;
  std::uint64_t last_token_ = 0;
  std::set<std::uint64_t> under_way_;
  std::deque<Step> steps_;
  std::deque<std::function<void(Flow&)>> news_;
};

}  // namespace ferry::engine
