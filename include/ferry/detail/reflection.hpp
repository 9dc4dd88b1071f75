#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <boost/describe/class.hpp>
#include <boost/describe/enum.hpp>
#include <boost/describe/enumerators.hpp>
#include <boost/describe/members.hpp>

// The kinds of type that a payload is made of.

namespace ferry::detail {

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance<Template<Arguments...>, Template> = true;

template <class T, class... Others>
concept OneOf = (std::same_as<T, Others> || ...);

template <class T>
concept Optional = is_instance<T, std::optional>;

template <class T>
concept Vector = is_instance<T, std::vector>;

template <class T>
concept Map = requires(T map, typename T::key_type key) { map.try_emplace(key); };

template <class T>
concept Struct = boost::describe::has_describe_members<T>::value;

template <class T>
concept Enum = boost::describe::has_describe_enumerators<T>::value;

template <class T>
concept Integer = std::integral<T> && sizeof(T) <= 8 && !OneOf<T, bool, char>;

/// A list of descriptors, each with a `name` and a `pointer`.
template <class T>
using MembersOf = boost::describe::describe_members<T, boost::describe::mod_any_access |
                                                           boost::describe::mod_inherited>;

template <class T, class Member>
using MemberType = std::remove_reference_t<decltype(std::declval<T&>().*Member::pointer)>;

}  // namespace ferry::detail
