#include <gmock/gmock.h>

#include <ferry/testing/harness.hpp>

#include "contract.hpp"
#include "rig/process.hpp"

namespace tracking {
namespace {

using testing::ElementsAre;
using testing::Field;

// Fields 1 and 2 are strings, and field 3 is 1200 as a zigzag varint.
const std::string scan_on_the_wire = "\x0A\x03p-1\x12\x05Ghent\x18\xE0\x12";

TEST(ProtobufExample, HandlesBothFormatsAndExits) {
  const auto [status, out, log] = ferry::rig::run({PARCELS}, {.env = {{"FERRY_URL", {}}}});

  EXPECT_EQ(status, 0) << log;
  EXPECT_EQ(out,
            "p-1 weighs 1200 g in Ghent (application/x-protobuf)\n"
            "p-1 is with the front desk (application/json)\n");
}

TEST(ProtobufExample, PublishesPlainProtobufOnceItIsValid) {
  const ferry::testing::Harness harness;
  const auto publisher = ferry::connect(harness.broker()).publisher(parcels);
  ParcelScanned scan;
  scan.set_parcel("p-1");
  scan.set_depot("Ghent");
  EXPECT_THROW(publisher.publish(scan), ferry::ValidationError);
  scan.set_grams(1200);
  publisher.publish(scan);

  const auto stored = harness.pending("parcels");
  ASSERT_EQ(stored.size(), 1U);
  EXPECT_EQ(stored[0].body, scan_on_the_wire);
  EXPECT_EQ(stored[0].key, "p-1");
}

TEST(ProtobufExample, ReadsAnotherClientsMessagesAndDeadLettersBadOnes) {
  const ferry::testing::Harness harness;
  std::vector<std::string> seen;
  ferry::App app(harness.broker(), {.log = {.level = ferry::LogLevel::off}});
  app.consume(parcels, ferry::on<"parcel.scanned">([&](const ParcelScanned& scan) {
                seen.push_back(scan.depot());
              }),
              ferry::on<"parcel.delivered">(
                  [&](const ParcelDelivered& to) { seen.push_back(to.recipient); }));
  const std::string json = R"({"parcel":"p-1","recipient":"reception"})";
  for (const auto& body : {scan_on_the_wire.substr(0, 8), std::string(), scan_on_the_wire}) {
    harness.send("parcels", {.type = "parcel.scanned", .body = body});
  }
  harness.send("parcels", {.type = "parcel.delivered", .body = json});
  app.start();
  harness.idle();

  EXPECT_THAT(seen, ElementsAre("Ghent", "reception"));
  EXPECT_THAT(harness.dead_letters(), ElementsAre(Field(&ferry::DeadLetter::reason, "decode"),
                                                  Field(&ferry::DeadLetter::reason, "validation")));
}

}  // namespace
}  // namespace tracking
