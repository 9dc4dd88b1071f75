#pragma once

#include <future>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

#include <ferry/error.hpp>

#include "drivers/rabbitmq/connector.hpp"
#include "drivers/rabbitmq/publisher.hpp"

namespace ferry::rabbitmq {

/// What a driver shares with its subscriptions. The connectors and the publisher, and all that is
/// built on them, are used on the loop's thread only.
struct Runtime {
  explicit Runtime(Options given) : options(std::move(given)) {}
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime() { loop.stop(); }

  /// Runs `start` on the loop, and waits until the function that it is given has been called.
  template <class... Result, class Start>
  auto await(Start start) {
    // Shared, since the caller may be gone before `set_value` has returned.
    const auto promise = std::make_shared<std::promise<std::tuple<Result...>>>();
    auto future = promise->get_future();
    loop.post([promise, start = std::move(start)]() mutable {
      start([promise](Result... result) { promise->set_value({std::move(result)...}); });
    });
    return future.get();
  }

  /// Runs `task` on the loop, and waits for it.
  void run(const std::function<void()>& task) {
    await([&](const auto& done) {
      task();
      done();
    });
  }

  /// Carries out a plan, from any thread but the loop's.
  Findings carry_out(Connector& connector, Plan plan, Deadline deadline) {
    std::optional<Declarer> declarer;
    return std::get<0>(await<Findings>([&](const auto& done) {
      declarer.emplace(connector, std::move(plan), deadline, [&declarer, done](Findings findings) {
        declarer.reset();
        done(std::move(findings));
      });
    }));
  }

  const Options options;
  Logger logger;
  std::optional<MessageFormat> format;  ///< Set, like the logger, by `connect`.
  net::EventLoop loop;
  /// An alarm makes the broker stop reading from a connection that publishes, acks included.
  Connector publishing{loop, options, logger, "publishing"};
  Connector consuming{loop, options, logger, "consuming"};
  Publisher publisher{publishing, options};
};

inline void throw_if(const std::optional<Fault>& fault) {
  if (!fault) return;
  if (fault->permanent) throw ConfigError(fault->text);
  throw BrokerError(fault->text);
}

}  // namespace ferry::rabbitmq
