#pragma once

#include <string_view>

#include "core/base64.hpp"

namespace ferry::rabbitmq {

/// A client that asks for replies by this name is given an address that starts with it.
inline constexpr std::string_view direct_reply_to = "amq.rabbitmq.reply-to";

/// Whether the name goes on with `.PROCESS.KEY`, where the process is an Erlang pid in base64.
/// RabbitMQ 3 drops the connection of a publisher whose address has anything else there.
inline bool names_a_process(std::string_view address) {
  if (!address.starts_with(direct_reply_to) || address.size() == direct_reply_to.size()) {
    return false;
  }
  address.remove_prefix(direct_reply_to.size() + 1);
  const std::string_view encoded = address.substr(0, address.find('.'));
  const std::string pid = core::from_base64(encoded).value_or("");
  constexpr std::size_t numbers_size = 12;
  if (encoded.size() % 4 != 0 || pid.size() < numbers_size || !pid.starts_with("\x83X")) {
    return false;
  }
  // The node's name comes first, with a length of one byte or of two.
  const std::size_t length_end = pid[2] == 'w' ? 4 : 5;
  const auto length = static_cast<unsigned char>(pid[length_end - 1]);
  return pid.size() == length_end + length + numbers_size;
}

}  // namespace ferry::rabbitmq
