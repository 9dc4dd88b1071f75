#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include <ferry/hooks.hpp>

#include "core/text.hpp"

namespace ferry::telemetry {

/// One value that is not UTF-8 makes a collector refuse all that came with it.
inline std::string exportable(std::string_view text, std::size_t max_bytes = 256) {
  return printable(core::truncate(text, max_bytes));
}

/// How an attempt ended. One that is `dropped` failed for good, and was acked all the same.
enum class Ending : std::size_t { ack, retry, release, dead_letter, dropped };

inline constexpr std::array<std::string_view, 5> ending_names{"ack", "retry", "release",
                                                              "dead_letter", "dropped"};
/// In the order of `PublishStatus`.
inline constexpr std::array<std::string_view, 3> status_names{"confirmed", "refused", "unknown"};

inline Ending ending_of(const DeliveryResult& result) {
  switch (result.verdict) {
    case Verdict::retry:
      return Ending::retry;
    case Verdict::release:
      return Ending::release;
    case Verdict::dead_letter:
      return Ending::dead_letter;
    case Verdict::ack:
      break;
  }
  return result.reason ? Ending::dropped : Ending::ack;
}

inline std::string_view handler_label(const Message& message) {
  const std::string_view handler = message.handler();
  return handler.empty() ? "(none)" : handler;
}

/// A value for each destination of a publish. Those may come from messages, so replies share one
/// label, and so do all destinations after the first hundred. Thread-safe; entries never move.
template <class Value>
class Destinations {
 public:
  using Entry = std::pair<const std::string, Value>;

  /// Call it on the thread that publishes, which knows the delivery.
  Entry& entry_for(const Outgoing& outgoing) {
    const Message* delivery = Message::current();
    const bool reply = delivery != nullptr && !outgoing.queue.empty() &&
                       outgoing.queue == delivery->envelope().reply_to;
    const std::string label = reply ? "(reply)" : exportable(outgoing.queue);

    const std::lock_guard lock(mutex_);
    if (const auto known = entries_.find(label); known != entries_.end()) return *known;
    if (reply) return *entries_.try_emplace(label).first;
    if (named_ == max_named) return *entries_.try_emplace("(other)").first;
    ++named_;
    return *entries_.try_emplace(label).first;
  }

  void for_each(const std::function<void(const Entry&)>& visit) const {
    const std::lock_guard lock(mutex_);
    for (const Entry& entry : entries_) visit(entry);
  }

 private:
  static constexpr std::size_t max_named = 100;

  mutable std::mutex mutex_;
  std::map<std::string, Value> entries_;
  std::size_t named_ = 0;
};

}  // namespace ferry::telemetry
