#pragma once

#include <string>
#include <string_view>

#include <google/protobuf/message_lite.h>

#include <ferry/error.hpp>

/// A codec for any generated protobuf message.
struct ProtobufCodec {
  static constexpr std::string_view content_type = "application/x-protobuf";

  static std::string encode(const google::protobuf::MessageLite& value) {
    std::string bytes;
    if (!value.IsInitialized() || !value.SerializeToString(&bytes)) {
      throw ferry::ValidationError({ferry::Issue{"", "lacks a required field, or is too large"}});
    }
    return bytes;
  }

  static void decode(std::string_view bytes, google::protobuf::MessageLite& value) {
    if (!value.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      throw ferry::DecodeError("the body is not a " + value.GetTypeName());
    }
  }
};
