#include <gtest/gtest.h>

#define ZLIB_CONST
#include <zlib.h>

#include "codec/failures.hpp"

namespace ferry::test {
namespace {

using Numbers = std::vector<int>;

std::string gzip(std::string_view plain) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

Envelope gzipped(std::string body) {
  return {.body = std::move(body), .content_encoding = "gzip"};
}

TEST(Body, TextIsUtf8WithoutAByteOrderMark) {
  EXPECT_EQ(decode<std::string>("\xEF\xBB\xBFé"), "é");
  EXPECT_EQ(decode<std::string>(""), "");
  EXPECT_EQ(encode(std::string("\"é\"")), "\"é\"");
  EXPECT_EQ(decode_failure<std::string>("caf\xE9"), "decode: the body is not valid UTF-8");
  EXPECT_TRUE(encode_failure(std::string("caf\xE9")).starts_with("invalid: the text is not valid"));
}

TEST(Body, BytesAreKeptAsTheyAreWhateverTheCharset) {
  const Envelope message{.body = std::string("\xEF\xBB\xBF\0\xFF", 5),
                         .content_type = "text/plain; charset=utf-16"};
  EXPECT_EQ(encode(decode<Bytes>(message)), message.body);
  EXPECT_EQ((decode<std::string, BytesCodec>(message)), message.body);
  EXPECT_EQ(encode(Bytes{}), "");
}

TEST(Body, ATombstoneDiffersFromAnEmptyBody) {
  EXPECT_EQ(decode<std::string>(Envelope{}), "");
  EXPECT_TRUE(decode_failure<std::string>(Envelope{.tombstone = true})
                  .starts_with("decode: the message is a tombstone"));
}

TEST(Body, Utf8IsAcceptedHoweverItIsDeclared) {
  for (const auto* type : {"", "text/plain", "application/json;charset=UTF-8", "a/b; charset=utf8;",
                           "a/b; v=1; Charset=\"utf-8\"", "a/b; charset=US-ASCII"}) {
    EXPECT_EQ(decode<Numbers>(Envelope{.body = "[1]", .content_type = type}), Numbers{1}) << type;
  }
  for (const auto* encoding : {"UTF-8", "identity", "binary"}) {
    EXPECT_EQ(decode<Numbers>(Envelope{.body = "[1]", .content_encoding = encoding}), Numbers{1});
  }
}

TEST(Body, AnotherCharsetIsRefusedByName) {
  // These two Latin-1 characters are also one valid character of UTF-8.
  const Envelope latin{.body = "\xC3\xA9", .content_type = "text/plain; CHARSET=\"ISO-8859-1\""};
  EXPECT_TRUE(decode_failure<std::string>(latin).starts_with(
      "decode: the body's charset is \"ISO-8859-1\""));
  const Envelope wide{.body = std::string("1\0", 2), .content_type = "a/b;v=1;charset=utf-16le"};
  EXPECT_TRUE(decode_failure<int>(wide).starts_with("decode: the body's charset is \"utf-16le\""));
}

TEST(Body, AnotherEncodingIsRefusedByName) {
  for (const auto& [encoding, named] : {std::pair{"br", "\"br\""},
                                        {"UTF-16", "\"UTF-16\""},
                                        {"gzip:ISO-8859-1", "\"ISO-8859-1\""},
                                        {"gzip, gzip", "\"gzip\""}}) {
    const auto failure = decode_failure<Bytes>(Envelope{.content_encoding = encoding});
    EXPECT_TRUE(
        failure.starts_with(std::string("decode: the body's content encoding has ") + named))
        << failure;
  }
}

TEST(Body, GzipIsDecompressedHoweverItIsDeclared) {
  for (const auto* encoding : {"gzip", "GZIP", "x-gzip", "gzip:UTF-8", "gzip, UTF-8"}) {
    const Envelope message{.body = gzip("[1]"), .content_encoding = encoding};
    EXPECT_EQ(decode<Numbers>(message), Numbers{1}) << encoding;
  }
  EXPECT_EQ(decode<std::string>(gzipped(gzip("one ") + gzip("two"))), "one two");
}

TEST(Body, ALongGzipBodyIsReadInFull) {
  Numbers numbers;
  for (int i = 0; i < 60'000; ++i) numbers.push_back(i * 7919);
  EXPECT_EQ(decode<Numbers>(gzipped(gzip(encode(numbers)))), numbers);
}

TEST(Body, CorruptGzipIsRefused) {
  const auto packed = gzip("some text");
  auto wrong_checksum = packed;
  wrong_checksum[packed.size() - 5] ^= 1;
  for (const auto& body : {std::string(), std::string("plain"), packed.substr(0, packed.size() - 1),
                           wrong_checksum, packed + "more"}) {
    EXPECT_TRUE(
        decode_failure<Bytes>(gzipped(body)).starts_with("decode: the body is not valid gzip"));
  }
}

TEST(Body, TheSizeLimitHoldsBeforeAndAfterDecompression) {
  const Limits limits{.body_bytes = 50'000};
  const std::string too_large = "is larger than the limit of 50000 bytes (Limits::body_bytes)";
  EXPECT_EQ(decode_failure<Bytes>(gzipped(gzip(std::string(50'000, 'a'))), limits), "none");
  EXPECT_EQ(decode_failure<Bytes>(gzipped(gzip(std::string(5'000'000, 'a'))), limits),
            "decode: once decompressed, the body " + too_large);
  EXPECT_EQ(decode_failure<Bytes>(std::string(50'001, 'a'), limits),
            "decode: the body " + too_large);
}

}  // namespace
}  // namespace ferry::test
