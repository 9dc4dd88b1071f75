#include <fmt/core.h>

#include "commands.hpp"
#include "streams.hpp"

namespace ferry::cli {

int declare(const Target& target) {
  target.connect().declare(target.queue, target.consumer);
  print(fmt::format("declared {}\n", printable(target.queue)));
  return exit_code::clean;
}

}  // namespace ferry::cli
