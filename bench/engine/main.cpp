// Allocations and instructions for a delivery of raw bytes from the memory broker, to a handler
// that only notes its arrival. Callgrind counts the instructions, as a virtual machine seldom has
// hardware counters.

#include <cstring>
#include <fstream>
#include <stdexcept>

#include <valgrind/callgrind.h>

#include <ferry/drivers/memory.hpp>

#include "engine/allocations.hpp"
#include "harness/harness.hpp"
#include "pairs/on_ferry.hpp"

namespace ferry::bench {
namespace {

constexpr const char* benchmark_name = "overhead";

void count_allocations(Run& run) {
  App app{memory::Broker().driver(), quiet()};
  for (std::size_t sequence = 0; sequence < run.messages(); ++sequence) {
    std::string body(order_json_size, '\0');
    std::memcpy(body.data(), &sequence, sizeof sequence);
    app.connection().publish({"bytes", {.body = std::move(body)}});
  }
  const auto note_arrival = [&](const Message& message) {
    std::size_t sequence = 0;
    std::memcpy(&sequence, message.body().data(), sizeof sequence);
    run.arrived(sequence);
    return Outcome::ack();
  };
  app.consume(
      {.queue = "bytes", .options = {.prefetch = 256}, .handlers = {{.run = note_arrival}}});

  const auto before = allocations();
  CALLGRIND_START_INSTRUMENTATION;
  run_to_the_end(app, run);
  CALLGRIND_STOP_INSTRUMENTATION;
  run.figure(static_cast<double>(allocations() - before) / static_cast<double>(run.messages()));
}

double instructions_in(const std::string& profile) {
  std::ifstream file{profile};
  constexpr std::string_view field = "totals:";
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(field)) return std::stod(line.substr(field.size()));
  }
  throw std::runtime_error("callgrind gave no total");
}

void count_instructions(Run& run) {
  const auto profile = run.name() + "/callgrind.out";
  run.start();
  run_under(
      "valgrind --tool=callgrind --quiet --fair-sched=yes --instr-atstart=no "
      "--callgrind-out-file=" +
          profile,
      benchmark_name, run.plan());
  run.stop();
  run.confirmed(run.messages());  // The process under callgrind has failed otherwise.
  run.figure(instructions_in(profile) / static_cast<double>(run.messages()));
}

}  // namespace
}  // namespace ferry::bench

int main(int argc, char** argv) {
  using namespace ferry::bench;
  return run_suite(
      argc, argv,
      {{.name = benchmark_name,
        .messages = 200'000,
        .rounds = 3,
        .sides = {{.run = count_allocations},
                  {.name = "instructions", .run = count_instructions, .messages = 20'000}},
        .judge = figure_under("allocations for a delivery", 2)}});
}
