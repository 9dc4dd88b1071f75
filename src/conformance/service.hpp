#pragma once

#include <ferry/app.hpp>

#include "conformance/journal.hpp"
#include "conformance/trial.hpp"

namespace ferry::conformance {

/// One call of a handler.
struct Run {
  Envelope message;
  int attempt = 0;
  std::optional<Position> position;
  Instant began;
};

Ids ids_of(const std::vector<Run>& runs);
std::vector<int> attempts_of(const std::vector<Run>& runs);

/// Blocks a handler until `condition` holds or its consumer drains, so no failing case hangs.
void hold(const Message& message, const std::function<bool()>& condition);

/// A started app with a driver of its own, which consumes the trial's queue and notes each run.
/// Declare it after whatever its handlers use.
class Service {
 public:
  using Handler = std::function<Outcome(const Message&)>;

  /// Acks everything.
  explicit Service(Trial& trial);
  Service(Trial& trial, Handler handler);
  Service(Trial& trial, std::vector<HandlerDefinition> handlers);

  [[nodiscard]] const Consumer& consumer() const { return *consumer_; }
  [[nodiscard]] ConsumerStatus status() const { return consumer_->status(); }
  [[nodiscard]] std::vector<Run> runs() const { return runs_.entries(); }

  /// Waits until at least `count` runs have begun.
  std::vector<Run> await_runs(std::size_t count) const;
  /// Waits until that many runs have begun and all that it holds is settled.
  void await_settled(std::size_t runs) const;
  /// Drains, and fails the case unless that left nothing undone. Returns every run.
  std::vector<Run> finish();

 private:
  Journal<Run> runs_;
  App app_;
  std::optional<Consumer> consumer_;
};

}  // namespace ferry::conformance
