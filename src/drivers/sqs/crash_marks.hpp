#pragma once

#include <functional>
#include <string>

#include "drivers/sqs/client.hpp"

namespace ferry::sqs {

/// One message's crash marks. A message cannot be changed in place, so they are a tag on its queue,
/// whose format docs/drivers/sqs.md states. It is used on the loop, and need not outlive a call.
class CrashMarks {
 public:
  /// Gets how many marks there were before, if `add` could tell, and an error, empty on success.
  using Done = std::function<void(int earlier, std::string error)>;

  /// `message_id` is SQS's, so a copy of the message has no marks.
  CrashMarks(Client& client, std::string queue, const std::string& message_id, Deadline deadline);

  /// Also removes the marks of other messages that have expired.
  void add(const Done& done) const;
  void remove(const Done& done) const;

 private:
  void write(int earlier, const Done& done) const;

  Client& client_;
  std::string queue_;
  std::string tag_;
  Deadline deadline_;
};

}  // namespace ferry::sqs
