#pragma once

#include <cstddef>
#include <mutex>
#include <utility>
#include <vector>

namespace ferry::conformance {

/// A list that handlers and drivers append to while a case reads it.
template <class Entry>
class Journal {
 public:
  void add(Entry entry) {
    const std::lock_guard lock{mutex_};
    entries_.push_back(std::move(entry));
  }

  [[nodiscard]] std::size_t size() const {
    const std::lock_guard lock{mutex_};
    return entries_.size();
  }

  [[nodiscard]] std::vector<Entry> entries() const {
    const std::lock_guard lock{mutex_};
    return entries_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace ferry::conformance
