#include <ferry/testing/conformance.hpp>

#include "drivers/sqlite/client.hpp"
#include "rig/scratch.hpp"

namespace ferry::sqlite::test {
namespace {

using namespace std::chrono_literals;

// The suite's queue names and foreign bodies need no quoting.
conformance::Target target() {
  const auto folder = std::make_shared<rig::ScratchDir>();
  const auto path = [folder] { return folder->file("ferry.db"); };
  const auto run = [path](const std::string& sql) { Stranger(path()).run(sql); };
  return {
      .driver = [path] { return driver({.path = path()}); },
      .largest_body = 15'000'000,
      .short_lease_driver = [path] { return driver({.path = path(), .lease = 2s}); },
      .break_queue =
          [run](const std::string& queue) {
            run("CREATE TRIGGER broken BEFORE INSERT ON messages WHEN new.queue = '" + queue +
                "' BEGIN SELECT RAISE(ABORT, 'the queue is broken'); END");
          },
      .mend_queue = [run](const std::string& /*queue*/) { run("DROP TRIGGER broken"); },
      .publish_foreign =
          [run](const std::string& queue, const std::string& body) {
            run("BEGIN IMMEDIATE; INSERT INTO messages (queue) VALUES ('" + queue +
                "'); INSERT INTO contents (id, body) VALUES (last_insert_rowid(), '" + body +
                "'); COMMIT");
          },
  };
}

const conformance::Suite suite{"Sqlite", target};

}  // namespace
}  // namespace ferry::sqlite::test
