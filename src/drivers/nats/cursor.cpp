#include "drivers/nats/cursor.hpp"

#include <algorithm>
#include <utility>

#include <ferry/error.hpp>

namespace ferry::nats {
namespace {

/// The server drops a client for which 64 MiB wait, and a reply can have 1.4 MiB.
constexpr std::uint64_t max_peeks = 32;
/// Bounds the removals that are asked for at once.
constexpr std::size_t max_page = 1000;

class StreamCursor final : public Cursor {
 public:
  StreamCursor(StreamAccess stream, core::WireNames names)
      : stream_(std::move(stream)),
        names_(std::move(names)),
        at_start_(stream_.state()),
        next_(std::max<std::uint64_t>(at_start_.first_sequence, 1)) {}

  std::vector<Envelope> next(std::size_t most) override {
    most = std::min(most, max_page);
    page_.clear();
    std::vector<Envelope> messages;
    const auto end = at_start_.last_sequence + 1;
    auto from = next_;
    while (from < end && messages.size() < most) {
      const auto count = std::min({max_peeks, std::uint64_t{most - messages.size()}, end - from});
      auto found = stream_.peek(from, count);
      const bool reached_last = !found.empty() && found.back().sequence + 1 >= from + count;
      from = reached_last ? found.back().sequence + 1 : end;
      for (auto& [sequence, stored] : found) {
        if (sequence >= end) break;
        auto message = read_message(stored.headers, std::move(stored.body), names_);
        if (message->id.empty()) message->id = std::to_string(sequence);
        messages.push_back(std::move(*message));
        page_.push_back(sequence);
      }
    }
    next_ = from;
    return messages;
  }

  void remove(std::span<const std::size_t> places) override {
    if (places.empty()) return;
    std::vector<std::uint64_t> sequences;
    for (const auto place : places) sequences.push_back(page_.at(place));
    // A new stream gives the same sequences to other messages.
    if (stream_.state().created != at_start_.created) {
      throw BrokerError("the queue's stream was deleted while it was being read: start again");
    }
    stream_.erase(sequences);
  }

  bool close() override { return true; }

 private:
  StreamAccess stream_;
  core::WireNames names_;
  StreamState at_start_;
  std::uint64_t next_;
  std::vector<std::uint64_t> page_;
};

}  // namespace

std::unique_ptr<Cursor> open_cursor(StreamAccess stream, core::WireNames names) {
  return std::make_unique<StreamCursor>(std::move(stream), std::move(names));
}

}  // namespace ferry::nats
