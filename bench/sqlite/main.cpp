// A typed consumer on a SQLite file, against a loop written by hand over the same tables.

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <linux/magic.h>
#include <sys/vfs.h>

#include <ferry/drivers/sqlite.hpp>
#include <ferry/ferry.hpp>

#include "harness/harness.hpp"
#include "order.hpp"
#include "sqlite/baseline.hpp"

namespace ferry::bench {
namespace {

std::string file_of(const Run& run) {
  return run.directory() / "ferry.db";
}

Broker broker_of(const Run& run) {
  return sqlite::driver({.path = file_of(run)});
}

Options quiet() {
  return {.log = {.level = LogLevel::warn}};
}

void require_a_disk(const Run& run) {
  struct statfs system{};
  if (::statfs(run.directory().c_str(), &system) == 0 && system.f_type == TMPFS_MAGIC) {
    throw std::runtime_error("the working directory is in memory, where a sync costs nothing");
  }
}

void fill(Run& run) {
  require_a_disk(run);
  const auto connection = connect(broker_of(run), quiet());
  std::vector<Outgoing> batch;
  for (std::size_t sequence = 0; sequence < run.messages(); ++sequence) {
    batch.push_back({.queue = "orders",
                     .message = {.type = "order.placed",
                                 .body = order_json(sequence),
                                 .content_type = "application/json"}});
    if (batch.size() == 2000 || sequence + 1 == run.messages()) {
      connection.publish_batch(std::exchange(batch, {}));
    }
  }
}

void require_all_acked(Run& run) {
  const auto left = connect(broker_of(run), quiet()).count("orders");
  if (left.ready != 0U || left.in_flight != 0U) throw std::runtime_error("messages were not acked");
}

// Each side opens and closes the file within its measured time.

void consume_with_ferry(Run& run, int batch_size) {
  run.start();
  App app(broker_of(run), quiet());
  app.consume<"orders">({.prefetch = batch_size}, on<"order.placed">([&](const Order& order) {
                          run.arrived(sequence_of(order));
                        }));
  app.start();
  run.wait_for_all();
  app.drain().wait();
  run.stop();
}

void consume_with_loop(Run& run, int batch_size) {
  run.start();
  consume_by_hand(file_of(run), batch_size,
                  [&](std::string_view body) { run.arrived(sequence_of(decode<Order>(body))); });
  run.stop();
}

Pair consume(int batch_size, std::size_t messages) {
  const auto size = std::to_string(batch_size);
  return {.name = "consume-" + size,
          .baseline = "a loop that acks and claims " + size + " in each synced transaction",
          .target = 0.8,
          .messages = messages,
          .prepare = fill,
          .run_ferry = [=](Run& run) { consume_with_ferry(run, batch_size); },
          .run_baseline = [=](Run& run) { consume_with_loop(run, batch_size); },
          .clean_up = require_all_acked};
}

}  // namespace
}  // namespace ferry::bench

int main(int argc, char** argv) {
  using namespace ferry::bench;
  return run_suite(argc, argv, {.pairs = {consume(16, 20'000), consume(256, 100'000)}});
}
