#include <gtest/gtest.h>

#define ZLIB_CONST
#include <zlib.h>

#include "codec/failures.hpp"

namespace ferry::test {
namespace {

using namespace std::string_literals;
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

Envelope in_charset(const std::string& charset, std::string body) {
  return {.body = std::move(body), .content_type = "text/plain; v=1; CHARSET=" + charset};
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

TEST(Body, ADeclaredCharsetIsConverted) {
  // These two Latin-1 characters are also one valid character of UTF-8.
  EXPECT_EQ(decode<std::string>(in_charset("\"ISO-8859-1\"", "\xC3\xA9")), "Ã©");
  EXPECT_EQ(decode<std::string>(in_charset("windows-1252", "\x80 5")), "€ 5");
  EXPECT_EQ(decode<std::string>(in_charset("windows-1258", "ca")), "ca");
  EXPECT_EQ(decode<std::string>(in_charset("Shift_JIS", "\x93\xFA")), "日");
  EXPECT_EQ(decode<std::string>(in_charset("utf-16", "")), "");
  EXPECT_EQ(decode<std::string>(in_charset("utf-16be", "\xD8\x3D\xDE\x00"s)), "😀");
  for (const auto& [charset, body] : {std::pair{"utf-16le", "[\0001\0]\0"s},
                                      {"UTF-16LE", "\xFF\xFE[\0001\0]\0"s},
                                      {"UTF-16", "\xFF\xFE[\0001\0]\0"s},
                                      {"UTF-16", "\xFE\xFF\0[\0001\0]"s}}) {
    EXPECT_EQ(decode<Numbers>(in_charset(charset, body)), Numbers{1}) << charset;
  }
}

TEST(Body, ACharsetMayBeGivenAsTheContentEncoding) {
  const Envelope latin{.body = "caf\xE9", .content_encoding = "latin1"};
  EXPECT_EQ(decode<std::string>(latin), "café");
  EXPECT_EQ(encode(decode<Bytes>(latin)), latin.body);
  EXPECT_EQ(decode<std::string>(Envelope{.body = gzip(latin.body),
                                         .content_type = "text/plain; charset=iso-8859-1",
                                         .content_encoding = "gzip:ISO-8859-1"}),
            "café");
}

TEST(Body, WhatCannotBeConvertedIsRefusedByName) {
  for (const auto& [charset, body, why] :
       {std::tuple{"klingon", "a"s, "which is unknown"},
        {"utf-8//IGNORE", "a\xFF"s, "which is unknown"},
        {"windows-1252", "ab\x81"s, "and it is not valid at byte 2"},
        {"utf-16le", "a\0b"s, "and it is not valid at byte 2"},
        {"utf-16le", "\x3D\xD8z\0"s, "and it is not valid at byte 0"},
        {"utf-16", "a\0"s, "and it has no byte-order mark"},
        {"utf-16le", "\xFE\xFF\0a"s, "and its byte-order mark says otherwise"}}) {
    const auto failure = decode_failure<std::string>(in_charset(charset, body));
    EXPECT_TRUE(failure.starts_with("decode: the body's charset is \""s + charset + "\", " + why))
        << failure;
  }
  EXPECT_EQ(decode_failure<std::string>(
                Envelope{.content_type = "a/b; charset=latin1", .content_encoding = "UTF-8"}),
            R"(decode: the body's charset is given as both "UTF-8" and "latin1")");
}

TEST(Body, TheSizeLimitHoldsAfterConversion) {
  const Limits limits{.body_bytes = 50'000};
  std::string expected;
  while (expected.size() < limits.body_bytes) expected += "é";
  EXPECT_EQ(decode<std::string>(in_charset("latin1", std::string(25'000, '\xE9')), limits),
            expected);
  EXPECT_NE(decode_failure<std::string>(in_charset("latin1", std::string(25'001, '\xE9')), limits)
                .find("in UTF-8 it is larger than the limit of 50000 bytes"),
            std::string::npos);
}

TEST(Body, AnotherEncodingIsRefusedByName) {
  for (const auto& [encoding, named] : {std::pair{"br", "\"br\""},
                                        {"deflate", "\"deflate\""},
                                        {"gzip:klingon", "\"klingon\""},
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
