#pragma once

#include <any>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include <ferry/driver.hpp>

// The tests that every driver must pass. Link `ferry::conformance` and GoogleTest's main, and name
// the broker in one file. docs/drivers/writing-a-driver.md says what the cases check.
//
//   const ferry::conformance::Suite suite{"Acme", [] {
//     return ferry::conformance::Target{.driver = [] { return acme::driver({}); }};
//   }};

namespace ferry::conformance {

/// A broker to test. Only `driver` is required: a case that needs something else that is left
/// empty is skipped, and says so.
struct Target {
  using MakeDriver = std::function<std::shared_ptr<Driver>()>;
  using QueueAction = std::function<void(const std::string& queue)>;

  /// Makes a new driver on the same broker at each call. The suite declares its own queues; if they
  /// have partitions, they need at least two.
  MakeDriver driver{};
  /// Turns a unique name of letters, digits and hyphens into a queue's, as by adding ".fifo".
  std::function<std::string(const std::string& unique)> queue_name{};
  /// The driver's own `ConsumerOptions`, given to every consumer and declaration.
  std::any consumer_options{};

  /// A body of this many letters can be published, retried and dead-lettered.
  std::size_t largest_body = std::size_t{1} << 20U;
  /// The broker refuses a body of this many letters. Zero if it has no limit within reach.
  std::size_t oversized_body = 0;
  /// False if the broker holds headers as a map.
  bool keeps_header_order = true;

  /// Either or both of these, used in place of those above, make a lease of a second or two.
  MakeDriver short_lease_driver{};
  std::any short_lease_options{};

  /// Makes the broker refuse messages for a dead-letter queue that exists, and accept them again.
  QueueAction break_queue{};
  QueueAction mend_queue{};
  /// Drops every connection that the drivers have. They may connect again at once.
  std::function<void()> cut_links{};
  /// Sends a body and nothing else, with a client that knows nothing of Ferry.
  std::function<void(const std::string& queue, const std::string& body)> publish_foreign{};

  /// Cases that this broker cannot pass, by name, each with the reason to print.
  std::map<std::string, std::string> skip{};
};

/// Registers every case with GoogleTest, as `<name>.<Case>`. Make one at namespace scope for each
/// broker or kind of queue.
class Suite {
 public:
  /// `make_target` is called in the set-up of each case, and its result lives until that case has
  /// ended. If it skips or fails the test, as when its broker is missing, the case does not run.
  Suite(const std::string& name, const std::function<Target()>& make_target);
};

}  // namespace ferry::conformance
