#include "work/offspring.hpp"

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace ferry::cli {
namespace {

struct Process {
  pid_t id = 0;
  pid_t parent = 0;
  pid_t group = 0;
  pid_t session = 0;
  std::uint64_t started = 0;
};

std::vector<Process> all_processes() {
  std::vector<Process> processes;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end;
       entry.increment(error)) {
    Process process;
    if (!(std::istringstream(entry->path().filename()) >> process.id)) continue;
    std::string status;
    std::getline(std::ifstream(entry->path() / "stat"), status, '\0');
    // As proc(5) has them, after the program's name, which may hold any character.
    std::istringstream fields(status.substr(status.rfind(')') + 1));
    std::string skipped;
    fields >> skipped >> process.parent >> process.group >> process.session;
    for (int field = 7; field < 22; ++field) fields >> skipped;
    if (fields >> process.started) processes.push_back(process);
  }
  return processes;
}

}  // namespace

void Offspring::signal(pid_t leader, int number) {
  std::vector<Process> found;
  std::multimap<pid_t, Process> by_parent;
  for (const Process& process : all_processes()) {
    if (process.session == leader || known_.contains({process.id, process.started})) {
      found.push_back(process);
    } else {
      by_parent.emplace(process.parent, process);
    }
  }
  for (std::size_t next = 0; next < found.size(); ++next) {
    while (const auto child = by_parent.extract(found[next].id)) found.push_back(child.mapped());
  }

  ::kill(-leader, number);
  for (const Process& process : found) {
    known_.emplace(process.id, process.started);
    if (process.group != leader) ::kill(process.id, number);
  }
}

}  // namespace ferry::cli
