// soak_worker URL QUEUE RATE
//
// Publishes RATE messages a second and consumes them. Prints "up" or "down" when its consumer finds
// or loses the broker. On SIGTERM it waits until every message is handled, and prints
// "done MESSAGES RETRIES".

#include <atomic>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <set>
#include <stdexcept>
#include <thread>
#include <utility>

#include <sys/prctl.h>

#include <ferry/app.hpp>

namespace ferry::soak {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr int batch_size = 10;
constexpr Duration patience = 60s;

std::atomic<bool> terminated = false;

/// Remembers only what is unhandled, so that it does not grow itself.
class Load {
 public:
  explicit Load(std::string queue) : queue_(std::move(queue)) {}

  /// Publishes a batch, again and again until it is confirmed.
  void publish(const Connection& connection) {
    const auto batch = next_batch();
    for (const auto deadline = steady_clock::now() + 3 * patience;;) {
      try {
        connection.publish_batch(batch);
        return;
      } catch (const BatchError&) {
        if (steady_clock::now() > deadline) throw;
        std::this_thread::sleep_for(200ms);
      }
    }
  }

  /// One message in 25 fails once: in turn for a moment, and for so long that the broker keeps it.
  Outcome handle(const Message& message) {
    const int number = std::stoi(message.id());
    if (number % 25 == 0 && message.attempt() == 1) {
      if (number % 50 == 0) return Outcome::retry(2s);
      throw std::runtime_error("a planned failure");
    }
    const std::scoped_lock lock(mutex_);
    unhandled_.erase(number);
    return Outcome::ack();
  }

  [[nodiscard]] int published() const { return published_; }

  std::size_t unhandled() {
    const std::scoped_lock lock(mutex_);
    return unhandled_.size();
  }

 private:
  std::vector<Outgoing> next_batch() {
    const std::scoped_lock lock(mutex_);
    std::vector<Outgoing> batch;
    while (batch.size() < batch_size) {
      unhandled_.insert(++published_);
      const auto id = std::to_string(published_);
      batch.push_back({queue_, {.id = id, .type = id, .key = id, .body = std::string(1024, 'x')}});
    }
    return batch;
  }

  const std::string queue_;
  std::mutex mutex_;
  std::set<int> unhandled_;
  int published_ = 0;
};

void report_link(const std::stop_token& stop, const Consumer& consumer) {
  for (bool was_up = false; !stop.stop_requested(); std::this_thread::sleep_for(50ms)) {
    const bool up = consumer.status().healthy();
    if (std::exchange(was_up, up) != up) std::puts(up ? "up" : "down");
  }
}

void work(const std::string& url, const std::string& queue, int rate) {
  Load load{queue};
  App app{url, {.log = {.level = LogLevel::error}, .connect_timeout = patience}};
  const Consumer consumer = app.consume(
      {.queue = queue,
       .options = {.concurrency = 2, .retry = Retry{.attempts = 10, .delay = 50ms}},
       .handlers = {{.run = [&](const Message& message) { return load.handle(message); }}}});
  app.connection().declare(queue);
  app.start();
  const std::jthread reporter{report_link, consumer};

  while (!terminated) {
    const auto next = steady_clock::now() + Duration(1s) * batch_size / rate;
    load.publish(app.connection());
    std::this_thread::sleep_until(next);
  }
  for (const auto deadline = steady_clock::now() + patience; load.unhandled() > 0;) {
    if (steady_clock::now() > deadline) {
      throw std::runtime_error(std::to_string(load.unhandled()) + " messages were never handled");
    }
    std::this_thread::sleep_for(50ms);
  }
  if (!app.drain().get().clean()) throw std::runtime_error("the drain left work undone");
  std::printf("done %d %" PRIu64 "\n", load.published(), consumer.status().retried);
}

}  // namespace
}  // namespace ferry::soak

int main(int argc, char** argv) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // It is in a group of its own, which Ctrl-C does not reach.
  std::signal(SIGTERM, [](int) { ferry::soak::terminated = true; });
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    ferry::soak::work(arguments.at(0), arguments.at(1), std::stoi(arguments.at(2)));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "soak_worker: %s\n", error.what());
    return ferry::exit_code::defect;
  }
}
