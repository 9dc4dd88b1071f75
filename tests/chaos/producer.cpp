#include "producer.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <set>
#include <thread>
#include <vector>

#include <ferry/connection.hpp>

#include "journal.hpp"

namespace ferry::chaos {
namespace {

using namespace std::chrono_literals;

volatile std::sig_atomic_t told_to_stop = 0;

class Producer {
 public:
  explicit Producer(const ProducerSettings& settings) : settings_(settings) {}

  void run() {
    publish(resume());
    while (told_to_stop == 0) {
      // Past the allowance it slows down and does not stop, so that every fault meets traffic.
      const bool trickles = next_ >= allowance();
      if (trickles) std::this_thread::sleep_for(50ms);
      const int own_keys = settings_.keys / settings_.step;
      std::vector<int> numbers(trickles ? std::max(own_keys / 10, 1) : own_keys);
      for (int& number : numbers) number = std::exchange(next_, next_ + settings_.step);
      publish(std::move(numbers));
    }
  }

 private:
  /// Returns what the producer before left unconfirmed. Sending more again could hide a loss.
  std::vector<int> resume() {
    std::set<int> open;
    std::array<Entry, 1024> room;
    for (std::span<const Entry> entries; !(entries = journal_.read(room)).empty();) {
      for (const Entry& entry : entries) {
        for (; next_ <= entry.number; next_ += settings_.step) open.insert(next_);
        if (entry.event != Event::unconfirmed) open.erase(entry.number);
      }
    }
    return {open.begin(), open.end()};
  }

  [[nodiscard]] int allowance() const {
    std::int32_t number = 0;
    rig::checked(::pread(allowance_.get(), &number, sizeof number, 0), "pread");
    return number;
  }

  [[nodiscard]] std::string_view type_of(int number) const {
    // The periods are primes, which spreads each type over the keys.
    if (!settings_.failures) return number % 7 == 0 ? is_slow : succeeds;
    if (number % 199 == 0) return fails_always;
    if (number % 101 == 0) return fails_once;
    return number % 97 == 0 ? is_slow : succeeds;
  }

  [[nodiscard]] Envelope message(int number) const {
    Envelope made{.id = std::to_string(number),
                  .type = std::string(type_of(number)),
                  .key = "key-" + std::to_string(number % settings_.keys),
                  .headers = {{"tenant", "tenant-" + std::to_string(number % 13)}}};
    const std::size_t size = number % 503 == 0 ? 40'000 : 20 + (number % 400);
    while (made.body.size() < size) made.body += made.id + ' ';
    return made;
  }

  void publish(std::vector<int> numbers) const {
    while (!numbers.empty()) {
      const auto results = try_publish(numbers);
      std::vector<Entry> entries;
      std::vector<int> again;
      for (std::size_t n = 0; n < numbers.size(); ++n) {
        const Envelope sent = message(numbers[n]);
        Event event = sent.type == fails_always ? Event::confirmed_to_fail : Event::confirmed;
        if (results[n].status != PublishStatus::confirmed) {
          event = Event::unconfirmed;
          again.push_back(numbers[n]);
        }
        entries.push_back(entry_for(sent, event));
      }
      journal_.write(entries);
      numbers = std::move(again);
      if (!numbers.empty()) std::this_thread::sleep_for(100ms);
    }
  }

  [[nodiscard]] std::vector<PublishResult> try_publish(const std::vector<int>& numbers) const {
    std::vector<Outgoing> batch;
    batch.reserve(numbers.size());
    for (const int number : numbers) batch.push_back({settings_.queue, message(number)});
    try {
      connection_.publish_batch(std::move(batch));
      return {numbers.size(), {.status = PublishStatus::confirmed}};
    } catch (const BatchError& error) {
      std::fprintf(stderr, "%s\n", error.what());
      return error.results();
    }
  }

  const ProducerSettings& settings_;
  Journal journal_{settings_.journal};
  rig::Descriptor allowance_{rig::checked(::open(settings_.allowance.c_str(), O_RDONLY), "open")};
  Connection connection_ =
      connect(settings_.url, {.connect_timeout = 60s, .operation_timeout = 5s});
  int next_ = settings_.first;
};

}  // namespace

void produce(const ProducerSettings& settings) {
  std::signal(SIGTERM, [](int) { told_to_stop = 1; });
  Producer(settings).run();
}

}  // namespace ferry::chaos
