#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include <ferry/dead_letter_queue.hpp>
#include <ferry/driver.hpp>

#include "dead_letters/pacer.hpp"

namespace ferry {

/// One operation's walk through a dead-letter queue.
class DeadLetterQueue::Pass {
 public:
  enum class Purpose { look, redrive, purge };

  Pass(const DeadLetterQueue& queue, Purpose purpose, const DeadLetterFilter& filter,
       const DeadLetterOptions& options);

  /// Shows `visit` the letters that the purpose applies to, and changes nothing.
  DeadLetterTally look(const Visitor& visit);
  /// Redrives or purges them, unless this is a dry run.
  DeadLetterTally carry_out();

 private:
  struct Chosen {
    std::size_t place;  ///< In the cursor's page.
    DeadLetter stored;
    std::optional<DeadLetter> opened{};

    [[nodiscard]] const DeadLetter& shown() const { return opened ? *opened : stored; }
  };

  std::optional<Chosen> choose(Envelope message, std::size_t place);
  [[nodiscard]] bool belongs_elsewhere(const DeadLetter& letter) const;
  [[nodiscard]] std::optional<DeadLetter> open(const DeadLetter& letter) const;

  void take_page(Cursor& cursor, std::vector<Envelope> page);
  /// Returns those whose copies were confirmed.
  std::vector<Chosen> send_back(std::vector<Chosen> letters);
  void note_failure(const DeadLetter& letter, const PublishResult& result);

  [[nodiscard]] bool at_limit() const { return filter_.limit && chosen_ >= *filter_.limit; }
  bool goes_on();
  void report() const;

  const DeadLetterQueue& queue_;
  engine::Session& session_;
  const Purpose purpose_;
  const DeadLetterFilter& filter_;
  const DeadLetterOptions& options_;
  Driver& driver_;
  const std::string name_;

  std::optional<dead_letters::Pacer> pacer_;
  DeadLetterTally tally_;
  std::uint64_t chosen_ = 0;
  int refusals_in_a_row_ = 0;
};

}  // namespace ferry
