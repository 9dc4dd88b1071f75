#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include <fcntl.h>
#include <sys/mman.h>

#include <ferry/envelope.hpp>

#include "rig/descriptor.hpp"

// What the test and its worker processes agree on.

namespace ferry::ledger {

/// A message's type tells the worker what to do with it. Its id is its number.
inline constexpr std::string_view succeeds = "succeeds";
inline constexpr std::string_view fails_once = "fails-once";
inline constexpr std::string_view fails_always = "fails-always";

/// The body depends on the other fields, so that damage to any of them shows.
inline std::string body_for(const Envelope& message) {
  std::string body;
  while (body.size() < 200) body += message.id + ' ' + message.type + message.key.value_or("");
  return body;
}

/// One run of a handler. Its size divides a page, so a kill never leaves half of one in a file.
struct Entry {
  enum class Result : std::int32_t { handled, failed, damaged };

  std::int64_t time = 0;  ///< On the steady clock, which every process of a machine shares.
  std::int32_t number = 0;
  Result result = Result::handled;
};
static_assert(sizeof(Entry) == 16);

/// How many more messages the workers may handle at full speed, in memory that all of them share.
/// Without it they could finish the queue before the test had caused its faults.
class Credit {
 public:
  explicit Credit(const std::string& path) {
    const rig::Descriptor file{
        rig::checked(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open")};
    rig::checked(::ftruncate(file.get(), sizeof(int)), "ftruncate");
    void* memory = ::mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (memory == MAP_FAILED) throw std::system_error{errno, std::generic_category(), "mmap"};
    value_ = static_cast<int*>(memory);
  }
  Credit(const Credit&) = delete;
  Credit& operator=(const Credit&) = delete;
  ~Credit() { ::munmap(value_, sizeof(int)); }

  void set(int messages) const { std::atomic_ref{*value_}.store(messages); }
  [[nodiscard]] bool spend() const { return std::atomic_ref{*value_}.fetch_sub(1) > 0; }

 private:
  int* value_ = nullptr;
};

}  // namespace ferry::ledger
