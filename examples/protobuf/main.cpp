// Publishes a protobuf event and a JSON event to one queue, handles both, and exits.

#include <chrono>
#include <exception>
#include <iostream>

#include "contract.hpp"

using tracking::ParcelDelivered;
using tracking::ParcelScanned;

namespace {

void scanned(const ParcelScanned& scan, const ferry::Message& message) {
  std::cout << scan.parcel() << " weighs " << scan.grams() << " g in " << scan.depot() << " ("
            << message.content_type() << ")\n";
}

void delivered(const ParcelDelivered& delivery, const ferry::Message& message) {
  std::cout << delivery.parcel << " is with " << delivery.recipient << " ("
            << message.content_type() << ")\n";
}

}  // namespace

int main() try {
  ferry::App app{ferry::env_url_or("memory:"), {.exit_when_idle = std::chrono::milliseconds(500)}};
  app.consume(tracking::parcels, ferry::on<"parcel.scanned">(scanned),
              ferry::on<"parcel.delivered">(delivered));
  app.connection().declare("parcels");

  ParcelScanned scan;
  scan.set_parcel("p-1");
  scan.set_depot("Ghent");
  scan.set_grams(1200);

  const auto publisher = app.publisher(tracking::parcels);
  publisher.publish(scan);
  publisher.publish(ParcelDelivered{.parcel = "p-1", .recipient = "the front desk"});
  return app.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
