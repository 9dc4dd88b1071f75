#include <utility>

#include <ferry/issues.hpp>

namespace ferry {
namespace {

std::string joined(std::string path, std::string_view rest) {
  if (!path.empty() && !rest.empty() && !rest.starts_with('[')) path += '.';
  path += rest;
  return path;
}

}  // namespace

void Issues::add(std::string_view path, std::string message) {
  if (list_.size() < max_reported) {
    list_.push_back({joined(innermost_ ? innermost_->path() : "", path), std::move(message)});
  } else if (!full()) {
    list_.push_back({"", "there are more issues than these " + std::to_string(max_reported)});
  }
}

void Issues::add(std::string message) {
  add({}, std::move(message));
}

void Issues::throw_if_any() const {
  if (!list_.empty()) throw ValidationError(list_);
}

std::string detail::Within::path() const {
  auto outer = outer_ ? outer_->path() : "";
  if (step_ == Step::field) return joined(std::move(outer), field_);
  const bool item = step_ == Step::item;
  return outer + (item ? '[' : '{') + std::to_string(index_) + (item ? ']' : '}');
}

}  // namespace ferry
