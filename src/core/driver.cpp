#include <algorithm>

#include <ferry/driver.hpp>
#include <ferry/error.hpp>

namespace ferry {

std::unique_ptr<Cursor> Driver::scan(const std::string& /*queue*/, Duration /*timeout*/) {
  throw ConfigError(std::string(name()) + " cannot show what a queue holds");
}

bool Driver::browse(const std::string& queue, Duration timeout, const Visitor& visit) {
  constexpr std::size_t page_size = 100;
  const auto cursor = scan(queue, timeout);
  for (auto page = cursor->next(page_size); !page.empty(); page = cursor->next(page_size)) {
    if (!std::ranges::all_of(page, visit)) break;
  }
  return cursor->close();
}

}  // namespace ferry
