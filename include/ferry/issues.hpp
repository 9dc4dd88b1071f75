#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <ferry/error.hpp>

namespace ferry {

namespace detail {
class Within;
}

/// What is wrong with a payload. Ferry passes one to `validate(T&, ferry::Issues&)`, if there is
/// such a function beside `T`. Messages reach logs and dead letters: keep values out of them.
class Issues {
 public:
  static constexpr std::size_t max_reported = 100;

  /// `path` starts at the value being validated, as in "total" or "items[2].quantity".
  void add(std::string_view path, std::string message);
  /// For an issue with the value as a whole.
  void add(std::string message);

  [[nodiscard]] const std::vector<Issue>& list() const noexcept { return list_; }
  /// Whether further issues would go unreported.
  [[nodiscard]] bool full() const noexcept { return list_.size() > max_reported; }
  /// Throws `ValidationError`.
  void throw_if_any() const;

 private:
  friend class detail::Within;
  std::vector<Issue> list_;
  const detail::Within* innermost_ = nullptr;
};

namespace detail {

/// One step of the path to the value at hand. Paths become text only when there is an issue.
class Within {
 public:
  /// A map's keys are part of the payload, so its entries are known by their place.
  enum class Step { field, item, entry };

  Within(Issues& issues, std::string_view field) noexcept : Within(issues, Step::field, 0, field) {}
  Within(Issues& issues, Step step, std::size_t index, std::string_view field = {}) noexcept
      : issues_(issues), outer_(issues.innermost_), step_(step), index_(index), field_(field) {
    issues.innermost_ = this;
  }
  ~Within() { issues_.innermost_ = outer_; }
  Within(const Within&) = delete;
  Within& operator=(const Within&) = delete;

  [[nodiscard]] std::string path() const;

 private:
  Issues& issues_;
  const Within* outer_;
  Step step_;
  std::size_t index_;
  std::string_view field_;
};

}  // namespace detail
}  // namespace ferry
