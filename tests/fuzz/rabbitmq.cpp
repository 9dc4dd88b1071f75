// rabbitmq-c decodes methods and tables. Frames, and what properties become, are Ferry's.

#include "drivers/rabbitmq/frames.hpp"
#include "drivers/rabbitmq/messages.hpp"
#include "fuzz/messages.hpp"
#include "fuzz/target.hpp"

namespace ferry::fuzz {
namespace {

using namespace std::string_literals;

std::string bytes_of(const rabbitmq::Frame& frame) {
  const auto head = frame.head();
  return std::string(head.begin(), head.end()).append(frame.payload) + '\xCE';
}

void read_payload(const rabbitmq::Frame& frame) {
  if (frame.type == AMQP_FRAME_METHOD) {
    rabbitmq::Pool pool;
    rabbitmq::decode_method(frame.payload, pool);
  } else if (frame.type == AMQP_FRAME_HEADER) {
    const auto written = rabbitmq::ContentHeader::decode(frame.payload).encode();
    require(written.substr(4) == frame.payload.substr(4), "a content header is read whole");
  }
}

/// The frames of `bytes` written out again, and whether what follows them was refused.
std::pair<std::string, bool> read_in_pieces(std::string_view bytes, std::size_t piece) {
  rabbitmq::FrameReader reader;
  std::string frames;
  try {
    for (std::size_t at = 0; at < bytes.size(); at += piece) {
      reader.feed(bytes.substr(at, piece));
      while (const auto frame = reader.next()) {
        read_payload(*frame);
        frames += bytes_of(*frame);
      }
    }
  } catch (const rabbitmq::ProtocolError&) {
    return {frames, true};
  }
  return {frames, false};
}

void fuzz_amqp_frames(std::string_view bytes) {
  const auto whole = read_in_pieces(bytes, bytes.size());
  require(bytes.starts_with(whole.first), "frames are the bytes that came");
  require(read_in_pieces(bytes, 1 + bytes.size() % 9) == whole, "how they are split is no matter");
}

void fuzz_amqp_properties(std::string_view properties) {
  static const rabbitmq::Options options;
  static const rabbitmq::MessageFormat format(options, "x-ferry-");
  const auto read = [](std::string_view encoded) {
    rabbitmq::Pool pool;
    rabbitmq::Content content{.redelivered = true, .properties = std::string(encoded)};
    return format.read(content, "q", pool).message;
  };
  // A copy is not routed again, and may gain a note of its first sender.
  const auto may_differ = [](const std::string& name) {
    return name == "CC" || name == "BCC" || name == "x-ferry-user-id";
  };

  const auto message = std::make_shared<const Envelope>(read(properties));
  const auto copy = format.copy(message, "q", {});
  require(copy.refusal.empty(), "whatever arrives can be dead-lettered");
  require(same_message(without_headers(read(copy.properties), may_differ),
                       without_headers(*message, may_differ)),
          "a copy is the message that arrived, with its headers' types");
}

std::string sized(const std::string& bytes) {
  return "\0\0\0"s + static_cast<char>(bytes.size()) + bytes;
}

std::string entry(const std::string& name, char kind, const std::string& value) {
  return static_cast<char>(name.size()) + name + kind + value;
}

}  // namespace

Targets rabbitmq_targets() {
  const std::string eight(8, '\x01');
  const auto with_headers = [](const std::string& entries) { return "\x20\0"s + sized(entries); };
  const auto numbers =
      with_headers(entry("a", 't', "\x01") + entry("b", 'l', eight) + entry("c", 'd', eight) +
                   entry("d", 'D', "\x02\0\0\x01\0"s) + entry("x-delivery-count", 'b', "\x03"));
  const auto nested = with_headers(
      entry("x-death", 'A', sized('F' + sized(entry("queue", 'S', sized("q"))) + 'V')) +
      entry("CC", 'x', sized("\xFF")) + entry("x-ferry-not-before", 'S', sized("1")));
  const auto own =
      with_headers(entry("x-ferry-key", 'S', sized("k")) + entry("x-ferry-id", 'S', sized("i")) +
                   entry("x-ferry-tombstone", 'V', "") + entry("x-ferry-x-death", 'V', "") +
                   entry("x-ferry-exchange", 'S', sized("e")));
  const auto plain = "\x88\xD0\x03t/p\x05\x01m\0\0\0\0\x65\0\0\0\x01u"s;
  const auto deliver = "\0\x3C\0\x3C\x01t"s + eight + "\0\x01x\x01k"s;
  return {{"amqp_frames",
           fuzz_amqp_frames,
           {bytes_of({AMQP_FRAME_METHOD, 1, deliver}) +
                bytes_of({AMQP_FRAME_HEADER, 1, rabbitmq::ContentHeader{2, plain}.encode()}) +
                bytes_of({AMQP_FRAME_BODY, 1, "{}"}) + bytes_of({AMQP_FRAME_HEARTBEAT}),
            bytes_of({AMQP_FRAME_METHOD, 0,
                      "\0\x0A\0\x0A\0\x09"s + sized(entry("version", 'S', sized("4.2"))) +
                          sized("PLAIN") + sized("en_US")})}},
          {"amqp_properties", fuzz_amqp_properties, {numbers, nested, own, plain}}};
}

}  // namespace ferry::fuzz
