#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <ferry/driver.hpp>

#include "drivers/sqlite/database.hpp"
#include "drivers/sqlite/store.hpp"

// Reading for tools. Each has a connection of its own, so it never holds up the writer.

namespace ferry::sqlite {

class Writer;

QueueCounts count_messages(const std::string& path, const Address& address, Deadline deadline);

/// Shows the messages that no consumer holds, oldest first, up to the newest when it was made. Each
/// page is a short read of its own: one that lasted would keep the write-ahead log from being
/// reused.
class QueueCursor final : public Cursor {
 public:
  QueueCursor(std::shared_ptr<Writer> writer, std::string queue, Duration timeout);

  std::vector<Envelope> next(std::size_t most) override;
  void remove(std::span<const std::size_t> places) override;
  bool close() override { return true; }

 private:
  std::vector<Envelope> read_page(std::size_t most);
  [[nodiscard]] Deadline deadline() const { return std::chrono::steady_clock::now() + timeout_; }

  std::shared_ptr<Writer> writer_;
  std::string queue_;
  Duration timeout_;
  Database database_;
  std::int64_t newest_;
  std::int64_t passed_ = 0;
  std::vector<std::int64_t> page_;  ///< Row ids, which are never reused.
};

}  // namespace ferry::sqlite
