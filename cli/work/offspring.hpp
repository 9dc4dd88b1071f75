#pragma once

#include <cstdint>
#include <set>
#include <utility>

#include <sys/types.h>

namespace ferry::cli {

/// The processes that a session's leader has started, even those that have left its process group,
/// as `timeout` and `setsid` do. One that has left the session and lost its parent is out of reach.
class Offspring {
 public:
  /// Signals the leader and all of them, once each.
  void signal(pid_t leader, int number);

 private:
  /// By id and start time, since an id may pass to another process. A first signal can make
  /// orphans of them, which a second would not find.
  std::set<std::pair<pid_t, std::uint64_t>> known_;
};

}  // namespace ferry::cli
