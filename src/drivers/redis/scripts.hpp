#pragma once

#include <string_view>

#include "drivers/redis/layout.hpp"
#include "drivers/redis/resp.hpp"

namespace ferry::redis {

/// Whatever takes several commands is a Lua script, and so atomic. Each comment lists the arguments
/// to add, then the reply. A source is 1 for the queue's stream and 2 for the group's retries.
enum class Script {
  /// Creates the streams and the group. Refuses a server or user that cannot run the others.
  prepare,
  /// lifetime: the same for a reply queue, whose keys it also gives that long to live.
  prepare_replies,
  /// lifetime: gives a reply queue's keys that long to live. Zero deletes them.
  expire,
  /// lease, room: moves delayed messages that are due to the stream, and claims up to `room`
  /// entries that were released, abandoned or are due for a retry.
  /// Replies {{{source, earlier deliveries, was the caller's, entry}...}, lost, ms until next due}.
  sweep,
  /// lease: removes idle consumers that own nothing, entries that no group needs, and the crash
  /// marks of entries that have gone.
  tidy,
  /// source, id...: acks entries whose leases are known to be good.
  ack,
  /// "ack", "release" or "renew", source, id...: replies an `Ownership` for each, and acts on those
  /// that are the caller's.
  if_owned,
  /// source, id, "retry" or "dead" or "ack", delay, field...: stores a copy and acks the original.
  /// Replies 1, or 0 if the original is no longer the caller's. If it was deleted, the id is empty.
  move,
  /// source, id: adds a crash mark. Replies how many it has now, or 0 if it is not the caller's.
  mark,
  /// "source id"...: releases the caller's entries except these, and leaves the group if it can.
  disown,
  /// delay, field...: stores a message for later.
  publish_later,
  /// delay, field...: stores a message among the group's retries, where no other group sees it.
  /// Replies "OK", or nothing if the group does not exist.
  publish_to_group,
  /// Replies {ready, in flight, delayed} for the group.
  count,
};

enum class Ownership { lost = 0, owned = 1, deleted = 2 };

/// The start of a call. A script is sent whole each time, so no restart can lose it.
Command call(Script script, const Keys& keys, std::string_view consumer = {},
             std::string_view dead_letter_key = {});

}  // namespace ferry::redis
