#include "pairs/pairs.hpp"

#include <thread>

#include "harness/schedule.hpp"

namespace ferry::bench {
namespace {

constexpr std::size_t size_16k = 16 << 10;
/// Kafka's and NATS's default limits of 1 MiB include the headers.
constexpr std::size_t size_1m = (1 << 20) - 1024;
// A consumer may hold a whole window when the clock starts, so these are a small part of a run.
constexpr int window_16k = 64;
constexpr int window_1m = 8;

using WorkOf = std::function<Work(const Run&)>;

WorkOf work_on_own_queue(const Contest& contest, int window, std::size_t body_size) {
  return [=](const Run& run) {
    return Work{
        .queue = run.name(), .window = window, .body_size = body_size, .key_of = contest.key_of};
  };
}

WorkOf consuming_work(const Contest& contest, int window, std::size_t body_size) {
  return [=](const Run& run) {
    auto work = work_on_own_queue(contest, window, body_size)(run);
    if (contest.is_log) {
      work.queue = run.series();
      work.group = run.name();
    }
    return work;
  };
}

Step declaring(const Contest& contest, const WorkOf& work) {
  return [=](Run& run) { fill(contest.broker(run), work(run), 0); };
}

void publish_raw(RawPublisher& publisher, Run& run) {
  publisher.send(0);
  publisher.await_confirms();
  run.start();
  for (std::size_t sequence = 1; sequence < run.messages(); ++sequence) publisher.send(sequence);
  publisher.await_confirms();
  run.stop_after(run.messages() - 1);
  run.confirmed(run.messages());
}

// Each has a thread, where a failure ends the process and does not leave the other waiting.
void relay_on_two_threads(const Contest& contest, const Work& work, Run& run) {
  Schedule schedule{run};
  const std::jthread consuming([&] { contest.raw_consume(work, run); });
  const std::jthread publishing([&] {
    const auto publisher = contest.raw_publisher(work, run, Pace::one_by_one);
    for (std::size_t sequence = 0; sequence < run.messages(); ++sequence) {
      schedule.wait_until_due(sequence);
      publisher->send(sequence);
    }
    publisher->await_confirms();
    schedule.finish();
  });
}

Benchmark latency_pair(const Contest& contest) {
  const auto work = [=](const Run& run) {
    auto own = work_on_own_queue(contest, contest.consuming.orders.window, order_json_size)(run);
    if (contest.is_log) own.group = run.name();
    return own;
  };
  const auto ferry = [=](Run& run) { relay_on_schedule(contest.broker(run), work(run), run); };
  const auto raw = [=](Run& run) {
    if (contest.raw_relay) return contest.raw_relay(work(run), run);
    relay_on_two_threads(contest, work(run), run);
  };
  return {.name = "latency",
          .messages = 1500,
          .sides = {{.run = ferry}, {contest.client, raw}},
          .judge = latency_within(1.25, 250),
          .prepare = declaring(contest, work),
          .clean_up = [=](Run& run) { contest.delete_queue(run.name()); }};
}

}  // namespace

Benchmark consume_pair(const Contest& contest, std::string name, Load load, std::size_t body_size) {
  const auto work = consuming_work(contest, load.window, body_size);
  const Step fill_queue = [=](Run& run) { fill(contest.broker(run), work(run), run.messages()); };
  const Step delete_queue = [=](Run& run) { contest.delete_queue(work(run).queue); };
  const auto ferry = [=](Run& run) { consume_with_ferry(contest.broker(run), work(run), run); };
  const auto raw = [=](Run& run) { contest.raw_consume(work(run), run); };
  return {.name = std::move(name),
          .messages = load.messages,
          .sides = {{.run = ferry},
                    {contest.client + ", prefetch " + std::to_string(load.window), raw}},
          .judge = rate_of(contest.consume_target),
          .set_up = contest.is_log ? fill_queue : Step{},
          .prepare = contest.is_log ? declaring(contest, work) : fill_queue,
          .clean_up =
              [=](Run& run) {
                require_left(contest.broker(run), work(run), 0);
                if (!contest.is_log) delete_queue(run);
              },
          .tear_down = contest.is_log ? delete_queue : Step{}};
}

Benchmark publish_pair(const Contest& contest, std::string name, Load load, std::size_t body_size) {
  const auto work = work_on_own_queue(contest, load.window, body_size);
  const auto ferry = [=](Run& run) { contest.ferry_publish(contest.broker(run), work(run), run); };
  const auto raw = [=](Run& run) {
    publish_raw(*contest.raw_publisher(work(run), run, Pace::in_bulk), run);
  };
  return {.name = std::move(name),
          .messages = load.messages,
          .sides = {{.run = ferry},
                    {contest.client + ", " + std::to_string(load.window) + " unconfirmed", raw}},
          .judge = rate_of(0.95),
          .prepare = declaring(contest, work),
          .clean_up = [=](Run& run) {
            require_left(contest.broker(run), work(run), run.messages());
            contest.delete_queue(run.name());
          }};
}

Benchmark failing_pair(std::size_t messages, const Step& run) {
  return {.name = "failing",
          .messages = messages,
          .sides = {{.run = run}, {"Ferry with no failures", run}},
          .judge = rate_of(0.7)};
}

Benchmark idle_figure(const std::function<Broker(const Run&)>& broker) {
  return {.name = "idle",
          .messages = 40,
          .rounds = 1,
          .sides = {{.run = [=](Run& run) { stay_idle(broker(run), run); }}},
          .judge = figure_under("percent of a core", 1)};
}

std::vector<Benchmark> suite_for(const Contest& contest, const std::vector<Benchmark>& others) {
  const auto& in = contest.consuming;
  const auto& out = contest.publishing;
  std::vector suite{
      consume_pair(contest, "consume", in.orders),
      consume_pair(contest, "consume-defaults", {default_prefetch, contest.with_defaults}),
      consume_pair(contest, "consume-16k", {window_16k, in.of_16k}, size_16k),
      consume_pair(contest, "consume-1m", {window_1m, in.of_1m}, size_1m),
      publish_pair(contest, "publish", out.orders, order_json_size),
      publish_pair(contest, "publish-16k", {window_16k, out.of_16k}, size_16k),
      publish_pair(contest, "publish-1m", {window_1m, out.of_1m}, size_1m),
      latency_pair(contest)};
  suite.insert(suite.end(), others.begin(), others.end());
  suite.push_back(idle_figure(contest.broker));
  return suite;
}

}  // namespace ferry::bench
