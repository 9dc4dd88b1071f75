#include "drivers/sqs/bytes.hpp"

#include <algorithm>

#include <openssl/sha.h>

#include "core/base64.hpp"
#include "core/text.hpp"

namespace ferry::sqs {
namespace {

const unsigned char* input(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

unsigned char* output(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

}  // namespace

std::string to_base64(std::string_view bytes) {
  return core::to_base64(bytes);
}

std::optional<std::string> from_base64(std::string_view text) {
  return core::from_base64(trim(text));
}

std::string sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(input(bytes), bytes.size(), output(digest));
  return digest;
}

bool is_sqs_text(std::string_view bytes) {
  const auto is_control = [](unsigned char byte) {
    return byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
  };
  return std::ranges::none_of(bytes, is_control) && core::is_utf8(bytes) &&
         bytes.find("\xEF\xBF\xBE") == std::string_view::npos &&  // U+FFFE
         bytes.find("\xEF\xBF\xBF") == std::string_view::npos;    // U+FFFF
}

bool is_graphic(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; });
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const auto first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

}  // namespace ferry::sqs
