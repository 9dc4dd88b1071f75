#pragma once

#include <functional>
#include <type_traits>
#include <utility>

namespace ferry::detail {

template <class Returned, class... Parameters>
struct Signature {
  using Result = Returned;
};

/// For what is not a function, or is more than one.
struct NoSignature {
  using Result = void;
};

/// A member function and its object.
template <class Method, class Object>
struct Bound {
  Method method;
  Object object;

  template <class... Arguments>
  std::invoke_result_t<Method&, Object&, Arguments...> operator()(Arguments&&... arguments) {
    return std::invoke(method, object, std::forward<Arguments>(arguments)...);
  }
};

template <class Object>
concept CopyablePointer =
    std::is_pointer_v<Object> ||
    (requires { typename Object::element_type; } && std::is_copy_constructible_v<Object>);

/// Refers to a named object, and keeps a pointer or a temporary.
template <class Method, class Object>
auto bind_member(Method method, Object&& object) {
  using Plain = std::remove_cvref_t<Object>;
  constexpr bool refer = std::is_lvalue_reference_v<Object> && !CopyablePointer<Plain>;
  return Bound<Method, std::conditional_t<refer, Object, Plain>>{method,
                                                                 std::forward<Object>(object)};
}

template <class Result, class Class, class... Parameters>
Signature<Result, Parameters...> method_signature(Result (Class::*)(Parameters...));
template <class Result, class Class, class... Parameters>
Signature<Result, Parameters...> method_signature(Result (Class::*)(Parameters...) const);
template <class Result, class Class, class... Parameters>
Signature<Result, Parameters...> method_signature(Result (Class::*)(Parameters...) &);
template <class Result, class Class, class... Parameters>
Signature<Result, Parameters...> method_signature(Result (Class::*)(Parameters...) const&);

/// A member function whose object is supplied like any other parameter.
template <class Method, class Class, class Result, class... Parameters>
auto unbind(Method Class::* method, Signature<Result, Parameters...> /*signature*/) {
  return [method](Class& object, Parameters... arguments) -> Result {
    return (object.*method)(std::forward<Parameters>(arguments)...);
  };
}

template <class Result, class... Parameters>
Signature<Result, Parameters...> signature(Result (*)(Parameters...));
template <class Function>
auto signature(const Function&) -> decltype(method_signature(&Function::operator()));
template <class Method, class Object>
auto signature(const Bound<Method, Object>& bound) -> decltype(method_signature(bound.method));

template <class Function>
auto signature_or_none() {
  if constexpr (requires(Function function) { detail::signature(function); }) {
    return decltype(detail::signature(std::declval<Function&>())){};
  } else {
    return NoSignature{};
  }
}

template <class Function>
using SignatureOf = decltype(signature_or_none<Function>());

}  // namespace ferry::detail
