#pragma once

#include <span>

#include "ledger/ledger.hpp"
#include "ledger/protocol.hpp"

namespace ferry::ledger {

/// Knows each message of a plan, and what has become of it. It does no I/O.
class Audit {
 public:
  explicit Audit(Plan plan);

  [[nodiscard]] Envelope message(int number) const;

  void note_confirmed() { ++confirmed_; }
  void note_republished(int number) { ++accounts_.at(number).republished; }
  void note_run(const Entry& entry);
  /// Takes what one look at the dead-letter queue showed.
  void note_dead_letters(std::span<const Envelope> letters);

  /// How many messages a handler has run on.
  [[nodiscard]] int seen() const { return seen_; }
  [[nodiscard]] Tally tally() const;
  /// A line for each kind of fault that was found.
  [[nodiscard]] std::vector<std::string> faults() const;

 private:
  struct Account {
    int republished = 0;
    int successes = 0;
    int dead_letters = 0;
    bool damaged = false;
    std::optional<std::int64_t> first_seen{};
  };

  [[nodiscard]] std::string_view type_of(int number) const;
  [[nodiscard]] bool overtaken(int number) const;

  Plan plan_;
  std::vector<Account> accounts_;
  int confirmed_ = 0;
  int seen_ = 0;
};

}  // namespace ferry::ledger
