#include <array>
#include <utility>

#include <fmt/core.h>

#include "commands.hpp"
#include "descriptor.hpp"
#include "publish/file.hpp"
#include "streams.hpp"

namespace ferry::cli {
namespace {

std::string read_body(std::size_t max_bytes) {
  if (::isatty(STDIN_FILENO) == 1) {
    throw ConfigError("nothing to publish: give a BODY, pipe one in, or use --file");
  }
  std::string body;
  std::array<char, 65'536> chunk;
  while (const auto count = checked(::read(STDIN_FILENO, chunk.data(), chunk.size()),
                                    "cannot read standard input")) {
    body.append(chunk.data(), count);
    if (body.size() > max_bytes) {
      throw BadInput(
          fmt::format("the body is longer than {} bytes. For JSON Lines use --file -, or raise "
                      "--max-body-bytes",
                      max_bytes));
    }
  }
  return body;
}

}  // namespace

int publish(const Target& target, PublishRequest request) {
  request.common.queue = target.queue;
  if (request.file) return publish_file(target, request);

  request.common.message.body =
      request.body ? std::move(*request.body) : read_body(target.options.limits.body_bytes);
  const auto receipt = target.connect().publish(std::move(request.common));
  print(printable(receipt.id) + '\n');
  return exit_code::clean;
}

}  // namespace ferry::cli
