// Ferry on a SQLite file, against loops written by hand over the same tables.

#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <ferry/drivers/sqlite.hpp>

#include "harness/child.hpp"
#include "raw.hpp"

namespace ferry::bench {
namespace {

using namespace std::chrono_literals;

constexpr int prefetch = 256;

Broker broker_at(const std::string& path) {
  struct statfs system{};
  if (::statfs(".", &system) == 0 && system.f_type == TMPFS_MAGIC) {
    throw std::runtime_error("the working directory is in memory, where a sync costs nothing");
  }
  return sqlite::driver({.path = std::filesystem::absolute(path)});
}

Broker broker_of(const Run& run) {
  return broker_at(file_in(run.name()));
}

// Each run of the backlog pair takes 40,000 messages from a copy of a file that has 1,000,000, or
// 100,000 in the baseline. Every second message in both is delayed.

constexpr std::size_t taken_from_backlog = 40'000;

std::string backlog_file(const Run& run, bool is_baseline) {
  return run.series() + (is_baseline ? "/small.db" : "/large.db");
}

void write_backlog(const std::string& path, std::size_t count) {
  const auto connection = connect(broker_at(path), quiet());
  std::vector<Outgoing> batch;
  for (std::size_t n = 0; n < count; ++n) {
    batch.push_back({.queue = "orders",
                     .message = {.type = "order.placed",
                                 .body = order_json(n / 2),
                                 .content_type = "application/json"},
                     .delay = n % 2 == 0 ? Duration{} : Duration{24h}});
    if (batch.size() == 5000 || n + 1 == count) connection.publish_batch(std::exchange(batch, {}));
  }
}

void write_backlogs(Run& run) {
  write_backlog(backlog_file(run, false), run.messages() * 1'000'000 / taken_from_backlog);
  write_backlog(backlog_file(run, true), run.messages() * 100'000 / taken_from_backlog);
}

/// Unsynced, the whole copy would be written at the run's first checkpoint.
void copy_backlog(Run& run) {
  const auto copy = file_in(run.name());
  std::filesystem::copy_file(backlog_file(run, run.is_baseline()), copy);
  const int file = ::open(copy.c_str(), O_RDWR);
  if (file < 0 || ::fsync(file) != 0) throw_errno("sync " + copy);
  ::close(file);
}

void take_from_backlog(Run& run) {
  App app{broker_of(run), quiet()};
  app.consume(orders, {.prefetch = prefetch}, on<"order.placed">([&](const Order& order) {
                if (sequence_of(order) < run.messages()) run.arrived(sequence_of(order));
              }));
  run_to_the_end(app, run);
}

std::vector<Benchmark> suite() {
  return suite_for(
      {.client = "SQLite's C interface",
       .broker = broker_of,
       .consuming = {.orders = {prefetch, 60'000}, .of_16k = 5000, .of_1m = 128},
       .with_defaults = 12'000,
       .consume_target = 0.85,
       .raw_consume = raw_consume,
       .publishing = {.orders = {256, 80'000}, .of_16k = 4000, .of_1m = 64},
       .ferry_publish = publish_in_batches,
       .raw_publisher = raw_publisher,
       .raw_relay = raw_relay},
      {{.name = "backlog",
        .messages = taken_from_backlog,
        .sides = {{.run = take_from_backlog}, {"Ferry with a tenth as many", take_from_backlog}},
        .judge = rate_of(0.9),
        .set_up = write_backlogs,
        .prepare = copy_backlog}});
}

}  // namespace
}  // namespace ferry::bench

int main(int argc, char** argv) {
  return ferry::bench::run_suite(argc, argv, ferry::bench::suite());
}
