#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeindex>
#include <utility>

#include <ferry/consumer_definition.hpp>
#include <ferry/error.hpp>

namespace ferry {

struct TokenOptions {
  std::string header = "authorization";  ///< Holds `Bearer TOKEN`, or the bare token.
  std::size_t cache_size = 128;          ///< How many of the tokens last used keep their session.
  /// How long a session is trusted before the store is asked again. Zero asks every time.
  Duration lifetime = std::chrono::seconds(60);
};

namespace detail {

class SessionCache;

/// What the templates below share. A session's type is the user's own.
using AnySession = std::shared_ptr<const void>;
AnySession session_of(const Message& message, std::type_index type, bool required);
void check_identity(const ConsumerOptions& options, std::type_index type, bool required);

}  // namespace detail

/// Whom a consumer's handlers run as, for `ConsumerOptions::identity`. With none, there is no
/// session. Thread-safe; consumers may share one.
class Identity {
 public:
  /// Every message has this session.
  template <class T>
  static std::shared_ptr<Identity> service(T session) {
    return with_session(typeid(T), std::make_shared<const T>(std::move(session)));
  }

  /// A message has the session that `store` finds for its token. The store is a thread-safe
  /// `std::optional<T>(const std::string& token)`, and throws if it cannot tell. Throws
  /// `ConfigError` if an option is wrong.
  template <class Store>
  static std::shared_ptr<Identity> token(Store store, TokenOptions options = {}) {
    using T = typename std::invoke_result_t<const Store&, const std::string&>::value_type;
    const auto find = [store = std::make_shared<const Store>(std::move(store))](
                          const std::string& token) -> detail::AnySession {
      std::optional<T> session = (*store)(token);
      return session ? std::make_shared<const T>(std::move(*session)) : nullptr;
    };
    return with_store(typeid(T), find, std::move(options));
  }

  /// For a logout, once the store has dropped the session: the next message with this token asks
  /// the store, and so does one that is asking now. Takes the token with or without `Bearer`.
  void forget(std::string_view token);

 private:
  using Find = std::function<detail::AnySession(const std::string&)>;
  friend detail::AnySession detail::session_of(const Message&, std::type_index, bool);
  friend void detail::check_identity(const ConsumerOptions&, std::type_index, bool);

  explicit Identity(std::type_index type) : type_(type) {}
  static std::shared_ptr<Identity> with_session(std::type_index type, detail::AnySession session);
  static std::shared_ptr<Identity> with_store(std::type_index type, Find find,
                                              TokenOptions options);

  std::type_index type_;
  detail::AnySession service_;
  std::string header_;
  std::shared_ptr<detail::SessionCache> sessions_;
};

/// A handler's parameter, which is never null: a message with no session is dead-lettered as
/// `unauthorized`, and a consumer with no identity does not start.
template <class T>
struct Session : std::shared_ptr<const T> {
  static Session from_message(const Message& message) {
    return {std::static_pointer_cast<const T>(detail::session_of(message, typeid(T), true))};
  }
  static void check_consumer(const ConsumerOptions& options) {
    detail::check_identity(options, typeid(T), true);
  }
};

/// A handler's parameter, which is null if the message has no session.
template <class T>
struct OptionalSession : std::shared_ptr<const T> {
  static OptionalSession from_message(const Message& message) {
    return {std::static_pointer_cast<const T>(detail::session_of(message, typeid(T), false))};
  }
  static void check_consumer(const ConsumerOptions& options) {
    detail::check_identity(options, typeid(T), false);
  }
};

/// Whether a header of this name usually holds a credential, so that a tool should mask it.
[[nodiscard]] bool is_token_header(std::string_view name);

}  // namespace ferry
