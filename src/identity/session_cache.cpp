#include "identity/session_cache.hpp"

#include <exception>
#include <typeinfo>
#include <utility>

#include <boost/core/demangle.hpp>

namespace ferry::detail {
namespace {

constexpr int unavailable = 503;
constexpr int max_lookups = 3;

/// For use in a `catch`. The text may quote the token in any spelling, so none of it is kept.
[[noreturn]] void throw_outage(const std::string& thrown) {
  std::throw_with_nested(StatusError(
      unavailable, "the session store threw " + thrown +
                       ", whose text is withheld since it may hold a token; log it in the store"));
}

AnySession ask(const SessionCache::Store& store, const std::string& token) {
  try {
    return store(token);
  } catch (const Unauthorized&) {
    return nullptr;
  } catch (const std::exception& error) {
    throw_outage(boost::core::demangle(typeid(error).name()));
  } catch (...) {
    throw_outage("an exception");
  }
}

}  // namespace

AnySession SessionCache::find(const std::string& token, Clock::TimePoint now) {
  std::unique_lock lock(mutex_);
  for (int count = 0; count < max_lookups; ++count) {
    if (AnySession session = cached(token, now)) return session;

    const auto lookup = lookups_.insert(lookups_.end(), Lookup{token});
    lock.unlock();
    AnySession session;
    std::exception_ptr outage;
    try {
      session = ask(store_, token);
    } catch (...) {
      outage = std::current_exception();
    }
    lock.lock();
    const bool forgotten = lookup->forgotten;
    lookups_.erase(lookup);

    if (outage) std::rethrow_exception(outage);
    if (!session) return nullptr;
    if (forgotten) continue;  // The answer may date from before the logout.
    keep({token, session, now + lifetime_});
    return session;
  }
  throw StatusError(unavailable,
                    "the token was forgotten each time that its session was looked up");
}

void SessionCache::forget(std::string_view token) {
  const std::lock_guard lock(mutex_);
  drop(token);
  for (Lookup& lookup : lookups_) {
    if (lookup.token == token) lookup.forgotten = true;
  }
}

AnySession SessionCache::cached(std::string_view token, Clock::TimePoint now) {
  const auto found = by_token_.find(token);
  if (found == by_token_.end()) return nullptr;
  if (now >= found->second->expires) {
    drop(token);
    return nullptr;
  }
  entries_.splice(entries_.begin(), entries_, found->second);
  return entries_.front().session;
}

void SessionCache::keep(Entry entry) {
  if (lifetime_ == Duration::zero()) return;
  drop(entry.token);
  entries_.push_front(std::move(entry));
  by_token_.emplace(entries_.front().token, entries_.begin());
  if (entries_.size() > size_) drop(entries_.back().token);
}

void SessionCache::drop(std::string_view token) {
  if (const auto node = by_token_.extract(token)) entries_.erase(node.mapped());
}

}  // namespace ferry::detail
