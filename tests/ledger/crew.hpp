#pragma once

#include <list>
#include <random>

#include "ledger/audit.hpp"
#include "rig/process.hpp"
#include "rig/scratch.hpp"

namespace ferry::ledger {

/// The worker processes and their ledgers. A worker that misbehaves is reported by an exception.
class Crew {
 public:
  Crew(const Plan& plan, Audit& audit) : plan_(plan), audit_(audit), random_(plan.seed) {}

  void allow(int messages) const { credit_.set(messages); }

  void hire();
  /// These pick a worker that has begun to handle messages, and return false if there is none.
  bool kill_and_replace_one();
  bool dismiss_one();
  void dismiss_all();

  /// Gives the audit what the workers have written since the last call.
  void read_ledgers();
  /// Replaces the workers that could not reach the broker as they started.
  void check_health();
  /// The end of each running worker's log.
  [[nodiscard]] std::string logs() const;

 private:
  struct Worker {
    Worker(const std::string& ledger_file, std::vector<std::string> command);

    rig::Descriptor ledger;
    rig::Process process;
    bool has_worked = false;
  };
  using Workers = std::list<Worker>;

  Workers::iterator pick();
  void read_ledger(Worker& worker);
  void await_drain(Worker& worker);

  const Plan& plan_;
  Audit& audit_;
  std::mt19937 random_;
  rig::ScratchDir folder_;
  Credit credit_{folder_.file("credit")};
  int hired_ = 0;
  Workers workers_;
};

}  // namespace ferry::ledger
