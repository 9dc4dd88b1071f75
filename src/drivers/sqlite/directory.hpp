#pragma once

#include <string>
#include <vector>

#include <ferry/envelope.hpp>

#include "drivers/sqlite/database.hpp"

namespace ferry::sqlite {

/// The destinations that must exist before they take a message: topics' groups and reply queues.
/// Call it within a transaction.
class Directory {
 public:
  explicit Directory(Database& database);

  void add_group(const std::string& topic, const std::string& group);
  /// Makes the reply queue, or renews its lease.
  void keep_reply_queue(const std::string& name, Duration lease);
  /// Its messages go with it.
  void drop_reply_queue(const std::string& name);

  /// The groups that get `outgoing`, in which a queue counts as one with no name.
  std::vector<std::string> groups_for(const Outgoing& outgoing);

 private:
  Statement add_group_;
  Statement find_groups_;
  Statement keep_reply_queue_;
  Statement drop_reply_queue_;
  Statement drop_lapsed_;
  Statement has_reply_queue_;
};

}  // namespace ferry::sqlite
