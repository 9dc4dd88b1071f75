#pragma once

#include <string>

#include "drivers/nats/jetstream.hpp"

// A message's crash marks are a number: the latest body under its `marks_subject`.
// Each call ends in one of its two callbacks, and never from within the call.

namespace ferry::nats {

/// Gives how many marks there were before, once the new one is stored.
void add_mark(Client& client, const JetStream& jetstream, const std::string& subject,
              const JetStream::Then<int>& then, const net::OnFault& fail);

void remove_marks(Client& client, const std::string& subject, const net::Task& then,
                  const net::OnFault& fail);

}  // namespace ferry::nats
