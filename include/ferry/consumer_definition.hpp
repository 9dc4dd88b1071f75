#pragma once

#include <any>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <ferry/dead_letter.hpp>
#include <ferry/message.hpp>
#include <ferry/outcome.hpp>
#include <ferry/queue_options.hpp>
#include <ferry/retry.hpp>

namespace ferry {

/// Reads a field out of a foreign message, before it is ordered and routed. Returning nothing
/// keeps what the message had; throwing dead-letters it with the reason `decode`.
using Derive = std::function<std::optional<std::string>(const Envelope&)>;

struct ConsumerOptions {
  std::optional<int> concurrency{};  ///< The most handlers running at once.
  /// The most messages held at once. By default twice the concurrency, and at least 16.
  std::optional<int> prefetch{};
  std::optional<Ordering> ordering{};  ///< By default the broker's own.
  std::optional<Retry> retry{};        ///< For handlers with no policy of their own.
  /// After this long a handler's stop token fires. It keeps its slot until it returns.
  std::optional<Duration> timeout{};
  std::optional<DeadLetters> dead_letters{};
  /// Dead letters carry no body, which is then lost for good.
  bool metadata_only_dead_letters = false;
  /// Acks each message before its handler runs, so a failure or a crash loses it.
  bool at_most_once = false;
  std::string group{};  ///< The consumer group, on brokers that have them.
  Derive id_from{};
  Derive key_from{};
  Derive type_from{};
  /// The driver's own consumer options, such as `rabbitmq::ConsumerOptions`.
  std::any broker{};
};

/// A handler whose types are known only at run time. `ferry::on` makes these from typed ones.
struct HandlerDefinition {
  /// Ends an attempt that `start` began: call it once, from any thread. An exception counts as
  /// thrown by the handler, and the outcome is then ignored.
  using Finish = std::function<void(Outcome, std::exception_ptr)>;

  /// Exact types, or patterns in which `*` matches any text. None makes the default handler.
  std::vector<std::string> types{};
  /// The handler, which may block. Give either this or `start`.
  std::function<Outcome(const Message&)> run{};
  /// A handler that only begins its work, and holds no thread while it waits.
  std::function<void(const Message&, Finish)> start{};
  std::optional<Retry> retry{};
  std::optional<Duration> timeout{};
};

/// A consumer whose names are known only at run time. It is held to the same rules as a typed one,
/// when it starts.
struct ConsumerDefinition {
  std::string queue{};
  ConsumerOptions options{};
  std::vector<HandlerDefinition> handlers{};
  /// Called when a message will not be tried again. If it throws, the message is dead-lettered.
  std::function<Disposal(const Failure&, const Message&)> on_error{};
};

}  // namespace ferry
