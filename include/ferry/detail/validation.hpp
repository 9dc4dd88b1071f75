#pragma once

#include <cstddef>
#include <type_traits>

#include <ferry/detail/reflection.hpp>
#include <ferry/issues.hpp>

// Finds and calls the `validate` functions of a payload and of all that it holds.

namespace ferry::detail {

template <class T>
concept HasValidate =
    !std::is_fundamental_v<T> && requires(T& value, Issues& issues) { validate(value, issues); };

template <class T>
using IsValidated = std::bool_constant<HasValidate<T>>;

/// Whether the function takes `T&`, and so may change the value.
template <class T>
using IsNormalised = std::bool_constant<HasValidate<T> && !HasValidate<const T>>;

/// Whether `Test` holds for `T` or for any type in it. `Outer` ends the search in a recursive type.
template <template <class> class Test, class T, class... Outer>
consteval bool anywhere_in() {
  if constexpr (Test<T>::value || OneOf<T, Outer...>) {
    return Test<T>::value;
  } else if constexpr (Optional<T> || Vector<T>) {
    return anywhere_in<Test, typename T::value_type, Outer...>();
  } else if constexpr (Struct<T>) {
    return []<template <class...> class List, class... Members>(List<Members...>) {
      return (anywhere_in<Test, MemberType<T, Members>, T, Outer...>() || ...);
    }(MembersOf<T>{});
  } else if constexpr (Map<T>) {
    return anywhere_in<Test, typename T::mapped_type, Outer...>();
  } else {
    return false;
  }
}

template <class T>
inline constexpr bool is_validated = anywhere_in<IsValidated, std::remove_const_t<T>>();

template <class T>
inline constexpr bool is_normalised = anywhere_in<IsNormalised, T>();

template <class T>
void validate_within(T& value, Issues& issues);

template <class T, class... Step>
void validate_part(T&& part, Issues& issues, Step... step) {
  if constexpr (is_validated<std::remove_reference_t<T>>) {
    const Within within(issues, step...);
    detail::validate_within(part, issues);
  }
}

/// Parts come first, so that a struct's own function sees them normalised.
template <class T>
void validate_within(T& value, Issues& issues) {
  using Plain = std::remove_const_t<T>;
  [[maybe_unused]] std::size_t index = 0;
  if constexpr (Optional<Plain>) {
    if (value) detail::validate_within(*value, issues);
  } else if constexpr (Vector<Plain>) {
    for (auto&& item : value) detail::validate_part(item, issues, Within::Step::item, index++);
  } else if constexpr (Struct<Plain>) {
    [&]<template <class...> class List, class... Members>(List<Members...>) {
      (detail::validate_part(value.*Members::pointer, issues, Members::name), ...);
    }(MembersOf<Plain>{});
  } else if constexpr (Map<Plain>) {
    for (auto& entry : value) {
      detail::validate_part(entry.second, issues, Within::Step::entry, index++);
    }
  }
  if constexpr (HasValidate<T>) validate(value, issues);
}

/// Throws `ValidationError`.
template <class T>
void require_valid([[maybe_unused]] T& value) {
  if constexpr (is_validated<T>) {
    Issues issues;
    detail::validate_within(value, issues);
    issues.throw_if_any();
  }
}

/// `value` itself, or a normalised copy if validation may change it. Throws `ValidationError`.
template <class T>
std::conditional_t<is_normalised<T>, T, const T&> validated(const T& value) {
  std::conditional_t<is_normalised<T>, T, const T&> result = value;
  detail::require_valid(result);
  return result;
}

}  // namespace ferry::detail
