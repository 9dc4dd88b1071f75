#include <utility>

#include <ferry/dead_letter_queue.hpp>

#include "engine/session.hpp"
#include "policy/copies.hpp"

namespace ferry {

DeadLetterQueue Connection::dead_letters(const std::string& queue,
                                         const ConsumerOptions& options) const {
  return {session_, session_->spec_for(queue, options)};
}

DeadLetterQueue::DeadLetterQueue(std::shared_ptr<engine::Session> session, QueueSpec spec)
    : session_(std::move(session)), spec_(std::move(spec)) {
  if (!spec_.dead_letters.enabled) throw ConfigError("dead letters are off, so there are none");
}

bool DeadLetterQueue::browse(const std::function<bool(const DeadLetter&)>& visit) const {
  Driver& driver = session_->connected();
  return driver.browse(driver.dead_letter_queue(spec_, session_->operation_deadline()),
                       session_->options().operation_timeout, [&](const Envelope& message) {
                         return visit(policy::read_dead_letter(message, session_->names()));
                       });
}

}  // namespace ferry
