#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace ferry::bench {

/// Empties the queue "orders" of a Ferry file with SQLite's C interface alone. Like Ferry, it
/// deletes one batch and leases the next in a single transaction, with a full sync.
void consume_by_hand(const std::string& path, int batch_size,
                     const std::function<void(std::string_view body)>& handle);

}  // namespace ferry::bench
