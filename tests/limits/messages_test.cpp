#include <array>

#define ZLIB_CONST
#include <zlib.h>

#include <ferry/app.hpp>
#include <ferry/codec.hpp>
#include <ferry/connection.hpp>
#include <ferry/testing/harness.hpp>

#include "limits/capped.hpp"

namespace ferry::test {
namespace {

/// What a consumer of lists of numbers makes of a message.
std::string fate_of(Envelope message, const std::string& pattern = "*") {
  if (message.type.empty()) message.type = "numbers";
  const auto read = [](const Message& arrived) {
    static_cast<void>(decode<std::vector<int>>(arrived.envelope(), arrived.limits()));
    return Outcome::ack();
  };
  const testing::Harness harness;
  App app(harness.broker(), {.log = {.level = LogLevel::off}});
  app.consume({.queue = "q", .handlers = {{.types = {pattern}, .run = read}}});
  app.start();
  harness.send("q", std::move(message));
  harness.idle();
  const auto settled = harness.settlements().at(0);
  if (settled.operation == testing::Operation::ack) return "handled";
  return settled.reason + ": " + settled.error;
}

void expect_dead_letter(const Envelope& message, const std::string& error) {
  expect_capped([&] { return fate_of(message); }, "decode: " + error, 256 * mebibyte);
}

void expect_refused_both_ways(const Envelope& message, const std::string& error) {
  expect_dead_letter(message, error);
  const auto publish = [&] {
    return connect(testing::Harness().broker()).publish({"q", message}).id;
  };
  expect_capped(publish, "was not published: " + error);
}

Envelope with_headers(std::size_t count, const std::string& name, const std::string& value) {
  Envelope message{.body = "[1]"};
  while (count-- > 0) message.headers.add(name, value);
  return message;
}

/// The start of a gzip stream of that many blanks. A flushed block stands alone, and so can repeat.
std::string gzipped_blanks(std::size_t mebibytes) {
  const std::string blanks(mebibyte, ' ');
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  const auto next_block = [&] {
    std::array<Bytef, 8192> block{};
    stream.next_in = reinterpret_cast<const Bytef*>(blanks.data());
    stream.avail_in = mebibyte;
    stream.next_out = block.data();
    stream.avail_out = block.size();
    deflate(&stream, Z_FULL_FLUSH);
    return std::string(block.data(), stream.next_out);
  };
  auto packed = next_block();
  packed += repeated(next_block(), mebibytes - 1);
  deflateEnd(&stream);
  return packed;
}

TEST(MemoryCap, StopsWhatTakesMore) {
  expect_capped([] { return std::string(200 * mebibyte, 'x').substr(0, 1); }, "bad_alloc");
}

TEST(MessageLimits, AMessageRightAtEachIsHandled) {
  auto message = with_headers(256, "h", std::string(255, 'v'));
  message.type = std::string(65'536, 't');
  message.body.resize(16 * mebibyte, ' ');
  EXPECT_EQ(fate_of(message), "handled");
}

TEST(MessageLimits, Body) {
  expect_refused_both_ways(
      {.body = std::string(16 * mebibyte + 1, ' ')},
      "the message has 16777217 bytes of body, and limits.body_bytes is 16777216");
}

TEST(MessageLimits, BodyOnceDecompressed) {
  expect_dead_letter({.body = gzipped_blanks(4096), .content_encoding = "gzip"},
                     "once decompressed, the body is larger than the limit of 16777216 bytes "
                     "(Limits::body_bytes)");
}

TEST(MessageLimits, BodyOnceConverted) {
  // Each of these bytes is four characters, which take twelve in UTF-8.
  expect_dead_letter({.body = std::string(16 * mebibyte, '\x82'), .content_encoding = "TSCII"},
                     "the body's charset is \"TSCII\", and in UTF-8 it is larger than the limit of "
                     "16777216 bytes (Limits::body_bytes)");
}

TEST(MessageLimits, ContentEncoding) {
  // iconv loads a library for each of these in turn.
  expect_dead_letter({.body = "[1]", .content_encoding = repeated("big5,koi8-r,sjis,gbk,", 3000)},
                     "the body's content encoding is longer than the limit of 255 bytes");
}

TEST(MessageLimits, JsonDepth) {
  const auto arrays = std::string(mebibyte, '[') + std::string(mebibyte, ']');
  const auto objects = repeated(R"({"":)", mebibyte) + '1' + std::string(mebibyte, '}');
  for (const auto& body : {arrays, objects}) {
    expect_dead_letter({.body = body},
                       "the body is nested deeper than the limit of 128 (Limits::json_depth)");
  }
  const auto with_no_limit = [&] {
    return std::to_string(decode<std::vector<int>>(arrays, {.json_depth = mebibyte}).size());
  };
  expect_capped(with_no_limit, "is nested deeper than the limit of 1024 (Limits::json_depth)");
}

TEST(MessageLimits, HeaderCount) {
  expect_refused_both_ways(with_headers(257, "h", ""),
                           "the message has 257 headers, and limits.header_count is 256");
  expect_refused_both_ways(with_headers(100'000, "", ""), "the message has 100000 headers");
}

TEST(MessageLimits, HeaderBytes) {
  expect_refused_both_ways(
      with_headers(1, "h", std::string(65'536, 'v')),
      "the message has 65537 bytes of headers, and limits.header_bytes is 65536");
}

TEST(MessageLimits, HoldForHeadersThatAreNamedLikeFerrysOwn) {
  for (const auto* name : {"x-ferry-attempt", "x-ferry-redrives", "x-ferry-made-up-id"}) {
    expect_refused_both_ways(with_headers(1001, name, "1"), "the message has 1000 headers");
    expect_capped([&] { return fate_of(with_headers(1, name, std::string(mebibyte, 'x'))); },
                  "limits.header_bytes is 65536");
  }
}

TEST(MessageLimits, HoldForFieldsThatTravelAsHeaders) {
  const std::string text(65'537, 'x');
  const auto error = [](const std::string& field) {
    return "the message has 65537 bytes of " + field + ", and limits.header_bytes is 65536";
  };
  expect_refused_both_ways({.id = text}, error("id"));
  expect_refused_both_ways({.type = text}, error("type"));
  expect_refused_both_ways({.key = text}, error("key"));
  expect_refused_both_ways({.content_type = text}, error("content type"));
  expect_refused_both_ways({.content_encoding = text}, error("content encoding"));
  expect_refused_both_ways({.correlation_id = text}, error("correlation id"));
  expect_refused_both_ways({.reply_to = text}, error("reply address"));
}

TEST(Patterns, ManyStarsStayCheapOnALongType) {
  // To try each way of sharing the type among the stars would take some 10^400 steps.
  const auto pattern = repeated("*a", 150) + "*b*";
  const std::string type(65'000, 'a');
  expect_capped([&] { return fate_of({.type = type, .body = "[]"}, pattern); }, "no-handler");
  expect_capped([&] { return fate_of({.type = type + 'b', .body = "[]"}, pattern); }, "handled");
}

}  // namespace
}  // namespace ferry::test
