#include "drivers/sqlite/disk.hpp"

#include <mutex>

#include <gtest/gtest.h>
#include <sqlite3.h>

#include "rig/eventually.hpp"

namespace ferry::sqlite::test {
namespace {

Disk* disk = nullptr;
sqlite3_vfs* real_system = nullptr;
sqlite3_vfs watched_system;
sqlite3_io_methods real_log;
sqlite3_io_methods watched_log;

int write_log(sqlite3_file* file, const void* bytes, int size, sqlite3_int64 offset) {
  const std::int64_t end = offset + size;
  if (end > disk->capacity) return SQLITE_FULL;
  if (end > disk->longest_log) disk->longest_log = end;  // Only the lock's holder writes.
  disk->unsynced = true;
  return real_log.xWrite(file, bytes, size, offset);
}

int sync_log(sqlite3_file* file, int flags) {
  ++disk->syncs_begun;
  if (!rig::eventually([] { return !disk->syncs_hang; }) || disk->syncs_fail) {
    return SQLITE_IOERR_FSYNC;
  }
  disk->unsynced = false;
  return real_log.xSync(file, flags);
}

int close_log(sqlite3_file* file) {
  const int code = real_log.xClose(file);
  --disk->open_logs;
  return code;
}

int open_file(sqlite3_vfs* /*system*/, const char* name, sqlite3_file* file, int flags,
              int* granted) {
  const int code = real_system->xOpen(real_system, name, file, flags, granted);
  if (code != SQLITE_OK || (flags & SQLITE_OPEN_WAL) == 0) return code;
  static std::once_flag once;
  std::call_once(once, [&] {
    watched_log = real_log = *file->pMethods;
    watched_log.xWrite = write_log;
    watched_log.xSync = sync_log;
    watched_log.xClose = close_log;
  });
  file->pMethods = &watched_log;
  ++disk->open_logs;
  return code;
}

}  // namespace

Disk::Disk() {
  disk = this;
  real_system = sqlite3_vfs_find(nullptr);
  watched_system = *real_system;
  watched_system.zName = "watched";
  watched_system.xOpen = open_file;
  sqlite3_vfs_register(&watched_system, 1);
}

Disk::~Disk() {
  syncs_hang = false;
  EXPECT_TRUE(rig::eventually([&] { return open_logs == 0; }));
  sqlite3_vfs_unregister(&watched_system);
  sqlite3_vfs_register(real_system, 1);
}

}  // namespace ferry::sqlite::test
