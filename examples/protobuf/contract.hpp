#pragma once

#include <string>

#include <ferry/ferry.hpp>

#include "parcels.pb.h"
#include "protobuf_codec.hpp"

namespace tracking {

struct ParcelDelivered {
  std::string parcel;
  std::string recipient;
};
BOOST_DESCRIBE_STRUCT(ParcelDelivered, (), (parcel, recipient))

/// Ferry finds this because it is in the generated message's namespace.
inline void validate(const ParcelScanned& scan, ferry::Issues& issues) {
  if (scan.grams() <= 0) issues.add("grams", "must be positive");
}

/// One queue: scans are protobuf, and deliveries are JSON.
inline constexpr auto parcels = ferry::queue<"parcels">(
    ferry::event<"parcel.scanned", ParcelScanned, ProtobufCodec>.keyed_by(&ParcelScanned::parcel),
    ferry::event<"parcel.delivered", ParcelDelivered>.keyed_by(&ParcelDelivered::parcel));

}  // namespace tracking
