#include <gtest/gtest.h>

#include "rig/scratch.hpp"
#include "sealing/test_keys.hpp"

namespace ferry::test {
namespace {

const std::string old_base64 = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
const std::string new_base64 = "++++////BgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

std::string refusal_of(const auto& action) {
  try {
    static_cast<void>(action());
  } catch (const ConfigError& error) {
    return error.what();
  }
  return "none";
}

TEST(Keys, ALoneKeyIsReadInEverySpellingAndHasTheIdZero) {
  EXPECT_EQ(old_key.secret[31], 31);
  const std::string for_urls = "----____" + new_base64.substr(8, 35);
  for (const auto& text : {new_hex, "FBEFBE" + new_hex.substr(6), new_base64, new_base64 + '\n',
                           for_urls, for_urls + '=', " \"" + new_base64 + "\" "}) {
    const KeyRing keys = parse_keys(text);
    ASSERT_EQ(keys.size(), 1) << text;
    EXPECT_EQ(keys[0].id, "0");
    EXPECT_EQ(keys[0].secret, new_key.secret) << text;
  }
}

TEST(Keys, AFileIsReadAsEditorsSaveIt) {
  const rig::ScratchDir folder;
  const KeyRing keys =
      read_keys(folder.write("keys", "\xEF\xBB\xBF# Cl\xE9s\r\n\r\n\t2026.b=" + new_base64 +
                                         " # current\r\n" + "2026.a = '" + old_base64 + "'\r"));
  ASSERT_EQ(keys.size(), 2);
  EXPECT_EQ(keys[0].id, "2026.b");
  EXPECT_EQ(keys[0].secret, new_key.secret);
  EXPECT_EQ(keys[1].id, "2026.a");
  EXPECT_EQ(keys[1].secret, old_key.secret);
}

TEST(Keys, AMistakeNamesItsLineAndQuotesNothing) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {old_base64.substr(4), "expected ID = KEY"},
      {old_hex.substr(2), "expected ID = KEY"},
      {old_hex + "00", "expected ID = KEY"},
      {old_hex.substr(32), "expected ID = KEY"},
      {old_base64 + '=', "expected ID = KEY"},
      {"b: " + old_base64, "expected ID = KEY"},
      {"b =", "expected ID = KEY"},
      {old_hex + " = b", "expected ID = KEY"},
      {old_hex + " = " + old_hex, "a key's id must be"},
      {"b c = " + old_hex, "a key's id must be"},
      {"= " + old_hex, "a key's id must be"},
      {"a = " + old_hex, "an earlier key has the same id"},
      {std::string(64, '0'), "the key is all zeros"},
      {std::string("\xFF\xFE"
                   "b\0=\0",
                   6),
       "this is not plain ASCII"},
      {"b\u00A0= " + old_hex, "this is not plain ASCII"}};
  for (const auto& [line, why] : mistakes) {
    const auto text = std::string("a = ").append(new_hex).append("\r\n\r\n").append(line);
    const auto refusal = refusal_of([&] { return parse_keys(text, "ring.keys"); });
    EXPECT_TRUE(refusal.starts_with("ring.keys:3: " + why)) << line << ": " << refusal;
    EXPECT_EQ(refusal.find("0a0b0c"), std::string::npos);
    EXPECT_EQ(refusal.find("1a1b1c"), std::string::npos);
    EXPECT_EQ(refusal.find("BgcICQ"), std::string::npos);
  }
  EXPECT_TRUE(
      refusal_of([] { return parse_keys("# soon\n"); }).starts_with("keys: there is no key"));
}

TEST(Keys, AFileThatCannotBeReadSaysWhy) {
  const rig::ScratchDir folder;
  const auto refusal = [](const std::string& path) {
    return refusal_of([&] { return read_keys(path); });
  };
  EXPECT_TRUE(refusal(folder.file("none")).ends_with("none\": No such file or directory"));
  EXPECT_TRUE(refusal(folder.path()).ends_with("Is a directory"));
  EXPECT_TRUE(refusal(folder.write("long", std::string(65'537, '\n'))).ends_with("65536 bytes"));
  EXPECT_EQ(refusal(old_base64),
            "cannot read the key file, whose path looks like a key: give a file's path");
}

TEST(Keys, ARingMadeInCodeIsCheckedToo) {
  const auto refusal = [](const KeyRing& keys, SealingOptions options = {}) {
    return refusal_of([&] { return make_sealer(keys, options); });
  };
  EXPECT_TRUE(refusal({}).starts_with("the key ring is empty"));
  EXPECT_TRUE(refusal({SealingKey{}}).starts_with("key 1 of the ring: the key is all zeros"));
  EXPECT_TRUE(refusal({old_key, old_key}).starts_with("key 2 of the ring: an earlier key"));
  EXPECT_TRUE(refusal({old_key}, {.publish_plaintext = true}).starts_with("publish_plaintext"));
}

}  // namespace
}  // namespace ferry::test
