#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include <ferry/clock.hpp>
#include <ferry/identity.hpp>

namespace ferry::detail {

/// A session store behind a cache of the tokens last used. Thread-safe.
class SessionCache {
 public:
  using Store = std::function<AnySession(const std::string&)>;

  SessionCache(Store store, std::size_t size, Duration lifetime)
      : store_(std::move(store)), size_(size), lifetime_(lifetime) {}

  /// Null if the token has no session. Throws a `StatusError` of 503 if the store cannot tell.
  AnySession find(const std::string& token, Clock::TimePoint now);
  void forget(std::string_view token);

 private:
  struct Entry {
    std::string token;
    AnySession session;
    Clock::TimePoint expires;
  };
  /// A question that the store is answering.
  struct Lookup {
    std::string_view token;
    bool forgotten = false;
  };

  AnySession cached(std::string_view token, Clock::TimePoint now);
  void keep(Entry entry);
  void drop(std::string_view token);

  const Store store_;
  const std::size_t size_;
  const Duration lifetime_;

  std::mutex mutex_;
  std::list<Entry> entries_;  ///< The last used is first.
  std::map<std::string_view, std::list<Entry>::iterator> by_token_;
  std::list<Lookup> lookups_;
};

}  // namespace ferry::detail
