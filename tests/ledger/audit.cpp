#include "ledger/audit.hpp"

#include <algorithm>
#include <map>

namespace ferry::ledger {

Audit::Audit(Plan plan) : plan_(std::move(plan)), accounts_(plan_.messages) {}

std::string_view Audit::type_of(int number) const {
  // Each run of `every` messages has its failure in another place, to spread them over the keys.
  const auto one_in = [&](int every, int shift) {
    return every > 0 && number % every == (number / every + shift) % every;
  };
  if (one_in(plan_.fail_always_every, 0)) return fails_always;
  return one_in(plan_.fail_once_every, plan_.fail_once_every / 2) ? fails_once : succeeds;
}

Envelope Audit::message(int number) const {
  Envelope made{.id = std::to_string(number),
                .type = std::string(type_of(number)),
                .key = "key-" + std::to_string(number % plan_.keys)};
  made.body = body_for(made);
  return made;
}

void Audit::note_run(const Entry& entry) {
  Account& account = accounts_.at(entry.number);
  if (!account.first_seen) ++seen_;
  account.first_seen = std::min(entry.time, account.first_seen.value_or(entry.time));
  if (entry.result != Entry::Result::failed) ++account.successes;
  if (entry.result == Entry::Result::damaged) account.damaged = true;
}

void Audit::note_dead_letters(std::span<const Envelope> letters) {
  std::map<int, int> copies;
  for (const Envelope& letter : letters) {
    const int number = std::stoi(letter.id);
    Account& account = accounts_.at(number);
    account.dead_letters = std::max(account.dead_letters, ++copies[number]);
    if (letter.body != body_for(letter)) account.damaged = true;
  }
}

Tally Audit::tally() const {
  Tally tally{.confirmed = confirmed_};
  for (const Account& account : accounts_) {
    const int ends = account.successes + account.dead_letters;
    tally.republished += account.republished;
    tally.handled += std::min(account.successes, 1);
    tally.dead_lettered += std::min(account.dead_letters, 1);
    tally.duplicates += std::max(ends - 1, 0);
    if (ends == 0) ++tally.lost;
  }
  return tally;
}

// A message that was published again may rightly stand behind later ones, so it is left out.
bool Audit::overtaken(int number) const {
  const Account& account = accounts_[number];
  if (account.republished > 0 || !account.first_seen) return false;
  for (int later = number + plan_.keys; later < plan_.messages; later += plan_.keys) {
    const Account& next = accounts_[later];
    if (next.republished == 0 && next.first_seen) return next.first_seen < account.first_seen;
  }
  return false;
}

std::vector<std::string> Audit::faults() const {
  std::map<std::string, std::vector<int>> found;
  for (int number = 0; number < plan_.messages; ++number) {
    const Account& account = accounts_[number];
    if (account.successes + account.dead_letters == 0) {
      found[account.first_seen ? "lost after failing" : "never delivered"].push_back(number);
    }
    if (account.damaged) found["damaged"].push_back(number);
    if (account.dead_letters > 0 && (type_of(number) != fails_always || !account.first_seen)) {
      found["wrongly dead-lettered"].push_back(number);
    }
    if (plan_.check_order && overtaken(number)) found["overtaken"].push_back(number);
  }

  std::vector<std::string> lines;
  for (auto& [fault, numbers] : found) {
    std::string& line = lines.emplace_back(std::to_string(numbers.size()) + ' ' + fault + ':');
    numbers.resize(std::min<std::size_t>(numbers.size(), 20));
    for (const int number : numbers) line += ' ' + std::to_string(number);
  }
  return lines;
}

}  // namespace ferry::ledger
