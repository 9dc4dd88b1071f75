// What producers and workers write down. journal.py reads it.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <ferry/envelope.hpp>

#include "rig/descriptor.hpp"

namespace ferry::chaos {

/// A message's type tells the worker what to do with it. Its id is its number.
inline constexpr std::string_view succeeds = "succeeds";
inline constexpr std::string_view is_slow = "is-slow";
inline constexpr std::string_view fails_once = "fails-once";
inline constexpr std::string_view fails_always = "fails-always";

enum class Event : std::int32_t { confirmed, confirmed_to_fail, unconfirmed, handled, failed };

struct Entry {
  std::int64_t time = 0;   ///< Nanoseconds on the steady clock, which all processes share.
  std::int64_t delay = 0;  ///< Nanoseconds that a failure asked its retry to wait.
  std::int32_t number = 0;
  Event event = Event::confirmed;
  std::int32_t attempt = 0;
  std::uint32_t checksum = 0;
};
static_assert(sizeof(Entry) == 32, "it must divide a page, so that a kill never leaves half");

inline Entry entry_for(const Envelope& message, Event event) {
  const std::string fields = message.id + '\n' + message.type + '\n' + message.key.value_or("") +
                             '\n' + std::string(message.headers.get("tenant").value_or("")) + '\n' +
                             message.body;
  return {.time = std::chrono::steady_clock::now().time_since_epoch().count(),
          .number = std::stoi(message.id),
          .event = event,
          .checksum = static_cast<std::uint32_t>(
              crc32_z(0, reinterpret_cast<const Bytef*>(fields.data()), fields.size()))};
}

class Journal {
 public:
  explicit Journal(const std::string& path)
      : file_{rig::checked(::open(path.c_str(), O_RDWR | O_APPEND), "open")} {}

  void write(std::span<const Entry> entries) const {
    rig::checked(::write(file_.get(), entries.data(), entries.size_bytes()), "write");
  }

  /// Reads on from the start. Gives no entries at the end.
  std::span<const Entry> read(std::span<Entry> room) const {
    const auto bytes = rig::checked(::read(file_.get(), room.data(), room.size_bytes()), "read");
    return room.first(bytes / sizeof(Entry));
  }

 private:
  rig::Descriptor file_;
};

}  // namespace ferry::chaos
