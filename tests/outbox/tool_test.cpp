// `ferry outbox`, on rows that a relay has parked.

#include "outbox/fixture.hpp"
#include "rig/process.hpp"

namespace ferry::outbox {
namespace {

using ::testing::Not;

class OutboxTool : public Outbox {
 protected:
  rig::Finished ferry(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {FERRY_TOOL, "outbox"});
    const auto url = place.starts_with("postgresql:") ? place : "sqlite:" + place;
    return rig::run(arguments, {.env = {{"FERRY_DATABASE", url}}});
  }
};

TEST_F(OutboxTool, ListsRetriesAndDropsParkedRows) {
  broker->follow([](auto& sent) {
    return sent.message.id.starts_with("bad") ? Answer::refuse : Answer::confirm;
  });
  commit({message("bad-1", "\x1b[2J"), message("bad-2"), message("bad-3"), message("good")});
  const auto relay = start_relay();
  ASSERT_TRUE(rig::eventually([&] { return backlog(db).parked == 3; }));
  db.execute("UPDATE ferry_outbox SET failures = 3");

  EXPECT_THAT(ferry({"list"}).out,
              AllOf(HasSubstr("bad-1"), HasSubstr("it is too large"), Not(HasSubstr("\x1b")),
                    ::testing::EndsWith("3 rows unsent, 3 parked\n")));
  EXPECT_THAT(ferry({"list", "--json"}).out,
              HasSubstr(R"({"row":2,"parked":true,"failures":3,"error":"it is too large",)"
                        R"("queue":"orders","key":null,"id":"bad-2","type":"","written_at":"20)"));

  broker->follow({});
  EXPECT_EQ(ferry({"retry", "2"}).out, "1 row will be sent again\n");
  ASSERT_TRUE(drains_to(2));
  const auto dropped = ferry({"drop", "1", "99"});
  EXPECT_EQ(dropped.status, 66);
  EXPECT_EQ(dropped.out, "1 row dropped\n");
  EXPECT_THAT(dropped.err, HasSubstr("99"));
  EXPECT_EQ(ferry({"retry", "--all"}).status, 0);
  ASSERT_TRUE(drains_to(0));
  EXPECT_THAT(broker->ids(), ElementsAre("good", "bad-2", "bad-3"));
}

TEST_F(OutboxTool, RefusesWhatIsWrongAndCreatesNothing) {
  const auto missing = folder.file("missing.db");
  for (const auto& arguments : std::vector<std::vector<std::string>>{
           {"retry"},
           {"retry", "1", "--all"},
           {"drop"},
           {"drop", "one"},
           {"list", "--database", "sqlite:" + missing},
           {"list", "--database", "mysql://me:hunter2@127.0.0.1/shop"}}) {
    const auto finished = ferry(arguments);
    EXPECT_EQ(finished.status, 78) << finished.err;
    EXPECT_THAT(finished.err, Not(HasSubstr("hunter2")));
  }
  EXPECT_FALSE(std::filesystem::exists(missing));
  db.execute("DROP TABLE ferry_versions");
  EXPECT_THAT(ferry({"list"}).err, HasSubstr("has no outbox"));
}

}  // namespace
}  // namespace ferry::outbox
