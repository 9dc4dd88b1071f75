#include "ledger/crew.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include <ferry/app.hpp>

namespace ferry::ledger {
namespace {

std::string end_of_log(const rig::Process& process) {
  const std::string log = process.err();
  return log.substr(log.size() - std::min<std::size_t>(log.size(), 2000));
}

std::runtime_error misbehaved(const std::string& how, const rig::Process& process) {
  return std::runtime_error{"a worker " + how + ", with status " + std::to_string(process.wait()) +
                            ":\n" + end_of_log(process)};
}

}  // namespace

Crew::Worker::Worker(const std::string& ledger_file, std::vector<std::string> command)
    : ledger{rig::checked(::open(ledger_file.c_str(), O_RDONLY | O_CREAT, 0600), "open")},
      process{std::move(command)} {}

void Crew::hire() {
  const std::string ledger_file = folder_.file("ledger-" + std::to_string(++hired_));
  workers_.emplace_back(
      ledger_file,
      std::vector<std::string>{
          LEDGER_WORKER, plan_.worker_url.empty() ? plan_.url : plan_.worker_url, plan_.queue,
          ledger_file, folder_.file("credit"), std::to_string(plan_.concurrency),
          plan_.prefetch ? std::to_string(*plan_.prefetch) : "",
          plan_.ordering ? std::to_string(static_cast<int>(*plan_.ordering)) : "",
          std::to_string(plan_.retry_delay.count())});
}

Crew::Workers::iterator Crew::pick() {
  std::vector<Workers::iterator> busy;
  for (auto worker = workers_.begin(); worker != workers_.end(); ++worker) {
    if (worker->has_worked) busy.push_back(worker);
  }
  return busy.empty() ? workers_.end() : busy[random_() % busy.size()];
}

bool Crew::kill_and_replace_one() {
  const auto victim = pick();
  if (victim == workers_.end()) return false;
  victim->process.signal(SIGKILL);
  if (victim->process.wait() != 128 + SIGKILL) throw misbehaved("ended by itself", victim->process);
  read_ledger(*victim);
  workers_.erase(victim);
  hire();
  return true;
}

bool Crew::dismiss_one() {
  const auto leaver = pick();
  if (leaver == workers_.end()) return false;
  leaver->process.signal(SIGTERM);
  await_drain(*leaver);
  workers_.erase(leaver);
  return true;
}

void Crew::dismiss_all() {
  for (const Worker& worker : workers_) worker.process.signal(SIGTERM);
  for (Worker& worker : workers_) await_drain(worker);
  workers_.clear();
}

void Crew::await_drain(Worker& worker) {
  const int status = worker.process.wait();
  read_ledger(worker);
  // The signal may reach a new worker before it has a handler for it, or a link.
  const bool was_starting =
      !worker.has_worked && (status == 128 + SIGTERM || status == exit_code::unreachable);
  if (status != exit_code::clean && !was_starting) {
    throw misbehaved("did not drain cleanly", worker.process);
  }
}

void Crew::read_ledgers() {
  for (Worker& worker : workers_) read_ledger(worker);
}

void Crew::read_ledger(Worker& worker) {
  std::array<Entry, 256> entries;
  while (const auto bytes =
             rig::checked(::read(worker.ledger.get(), entries.data(), sizeof entries), "read")) {
    worker.has_worked = true;
    for (const Entry& entry : std::span{entries}.first(bytes / sizeof(Entry))) {
      audit_.note_run(entry);
    }
  }
}

void Crew::check_health() {
  const auto ended = std::ranges::find_if(
      workers_, [](const Worker& worker) { return !worker.process.running(); });
  if (ended == workers_.end()) return;
  read_ledger(*ended);
  if (ended->has_worked || ended->process.wait() != exit_code::unreachable) {
    throw misbehaved("ended by itself", ended->process);
  }
  workers_.erase(ended);
  hire();
}

std::string Crew::logs() const {
  std::string logs;
  for (const Worker& worker : workers_) logs += "\nA worker's log:\n" + end_of_log(worker.process);
  return logs;
}

}  // namespace ferry::ledger
