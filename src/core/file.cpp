#include "core/file.hpp"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include <ferry/error.hpp>

#include "core/text.hpp"

namespace ferry::core {

std::string read_file(const std::string& path, std::string_view what, std::size_t max_bytes) {
  std::string text(max_bytes + 1, '\0');
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  if (file) text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) {
    const auto cause = std::generic_category().message(errno);
    throw ConfigError("cannot read " + std::string(what) + ' ' + quote(path) + ": " + cause);
  }
  if (text.size() > max_bytes) {
    throw ConfigError(std::string(what) + ' ' + quote(path) + " is larger than the limit of " +
                      std::to_string(max_bytes) + " bytes");
  }
  return text;
}

}  // namespace ferry::core
