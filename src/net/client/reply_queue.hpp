#pragma once

#include "core/queue_names.hpp"

namespace ferry::net {

/// Whether `outgoing` is for a reply queue. Throws `ConfigError` if it asks what that cannot do.
inline bool is_reply(const Outgoing& outgoing) {
  if (!core::is_reply_queue(outgoing.queue)) return false;
  if (core::is_for_groups(outgoing) || outgoing.delay > Duration::zero()) {
    throw ConfigError("a message for a reply queue cannot have a topic, a group or a delay");
  }
  return true;
}

}  // namespace ferry::net
