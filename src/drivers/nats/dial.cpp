#include "drivers/nats/dial.hpp"

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>

#include <ferry/error.hpp>

#include "core/text.hpp"

namespace ferry::nats {
namespace {

using OptionsHandle = std::unique_ptr<natsOptions, Destroy<natsOptions_Destroy>>;

/// This thread's last error, without its place in the library's source.
std::string last_error(natsStatus status) {
  const char* detail = nats_GetLastError(nullptr);
  std::string_view text = detail != nullptr ? detail : natsStatus_GetText(status);
  const auto place = text.find("): ");
  if (place != std::string::npos) text.remove_prefix(place + 3);
  return printable(text);
}

void require(natsStatus status) {
  if (status != NATS_OK) throw ConfigError(last_error(status));
}

/// Empty if the file cannot be read. Keys and credentials are far shorter than the bound.
std::string start_of(const std::string& path) {
  std::string text(std::size_t{64} << 10U, '\0');
  text.resize(std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text)).gcount());
  return text;
}

/// A .creds file. The library can read one too, but not with Windows's line ends.
class Credentials {
 public:
  explicit Credentials(const std::string& path) {
    std::istringstream words(start_of(path));
    for (std::string previous, word; words >> word; previous = word) {
      if (previous.starts_with("JWT---") && jwt_.empty()) jwt_ = word;
      if (previous.starts_with("SEED---") && seed_.empty()) seed_ = word;
    }
    unsigned char* signature = nullptr;
    int size = 0;
    const auto status = sign(nullptr, &signature, &size, "a trial", this);
    std::free(signature);
    if (jwt_.empty() || status != NATS_OK) {
      throw ConfigError("cannot use the credentials file " + core::quote(path) +
                        ", which must be readable UTF-8 with a user's JWT and seed");
    }
  }

  /// This must last until the connection is made.
  void offer_to(natsOptions* settings) {
    require(natsOptions_SetUserCredentialsCallbacks(settings, give_jwt, this, sign, this));
  }

 private:
  static natsStatus give_jwt(char** jwt, char** /*error*/, void* self) {
    *jwt = ::strdup(static_cast<Credentials*>(self)->jwt_.c_str());
    return *jwt != nullptr ? NATS_OK : NATS_NO_MEMORY;
  }

  static natsStatus sign(char** /*error*/, unsigned char** signature, int* size, const char* nonce,
                         void* self) {
    return nats_Sign(static_cast<Credentials*>(self)->seed_.c_str(), nonce, signature, size);
  }

  std::string jwt_;
  std::string seed_;
};

/// The library puts credentials between the quotes of a JSON text just as they are.
std::string escaped(const std::string& credential) {
  std::string text;
  for (const char byte : credential) {
    if (static_cast<unsigned char>(byte) < ' ')
      throw ConfigError("a credential has a control character in it");
    if (byte == '"' || byte == '\\') text += '\\';
    text += byte;
  }
  return text;
}

void set_login(natsOptions* settings, const Options& options) {
  if (!options.token.empty())
    require(natsOptions_SetToken(settings, escaped(options.token).c_str()));
  if (!options.user.empty()) {
    require(natsOptions_SetUserInfo(settings, escaped(options.user).c_str(),
                                    escaped(options.password).c_str()));
  }
}

void set_tls(natsOptions* settings, const TlsOptions& tls, const std::string& host) {
  require(natsOptions_SetSecure(settings, true));
  const auto& name = tls.server_name.empty() ? host : tls.server_name;
  require(natsOptions_SetExpectedHostname(settings, name.c_str()));
  if (!tls.ca_file.empty()) {
    require(natsOptions_LoadCATrustedCertificates(settings, tls.ca_file.c_str()));
  }
  if (tls.cert_file.empty()) return;
  const auto& key = tls.key_file.empty() ? tls.cert_file : tls.key_file;
  // OpenSSL would ask for the password at the terminal.
  if (start_of(key).find("ENCRYPTED") != std::string::npos) {
    throw ConfigError("the NATS client cannot use the encrypted key " + core::quote(key));
  }
  require(natsOptions_LoadCertificatesChain(settings, tls.cert_file.c_str(), key.c_str()));
}

void require_known_layout() {
  natsMsg* made = nullptr;
  require(natsMsg_Create(&made, "subject", "reply", "data", 4));
  const MessageHandle message(made);
  if (natsMsg_GetData(made) != natsMsg_GetReply(made) + sizeof("reply")) {
    throw ConfigError("Ferry cannot read messages with nats.c " + std::string(nats_GetVersion()));
  }
}

[[noreturn]] void explain(natsStatus status) {
  const auto text = last_error(status);
  if (status == NATS_CONNECTION_AUTH_FAILED && text.find("Timeout") == std::string::npos) {
    throw ConfigError(text + ": check the user, token or credentials_file");
  }
  if (status == NATS_SECURE_CONNECTION_WANTED || status == NATS_SECURE_CONNECTION_REQUIRED ||
      (status == NATS_SSL_ERROR && text.find("cert") != std::string::npos)) {
    throw ConfigError(text + ": check tls, tls_ca and tls_server_name");
  }
  throw BrokerError(text);
}

}  // namespace

ConnectionHandle dial(const Options& options, const net::Address& server, Callbacks callbacks) {
  natsOptions* settings = nullptr;
  require(natsOptions_Create(&settings));
  const OptionsHandle owner(settings);
  require_known_layout();

  require(natsOptions_SetURL(settings, ("nats://" + to_string(server)).c_str()));
  require(natsOptions_SetName(settings, "ferry"));
  require(natsOptions_SetTimeout(settings, 4000));
  // The library would hold requests over a gap, and send them after their deadlines.
  require(natsOptions_SetAllowReconnect(settings, false));
  require(natsOptions_SetWriteDeadline(settings, options.request_timeout.count()));
  require(natsOptions_SetPingInterval(settings, options.request_timeout.count() / 2));
  require(natsOptions_SetMaxPingsOut(settings, 2));
  require(natsOptions_SetClosedCB(settings, callbacks.closed, callbacks.closure));
  require(natsOptions_SetErrorHandler(settings, callbacks.error, callbacks.closure));
  set_login(settings, options);
  std::optional<Credentials> credentials;
  if (!options.credentials_file.empty()) {
    credentials.emplace(options.credentials_file).offer_to(settings);
  }
  if (options.tls) set_tls(settings, *options.tls, server.host);

  natsConnection* connection = nullptr;
  const auto status = natsConnection_Connect(&connection, settings);
  if (status != NATS_OK) explain(status);
  return ConnectionHandle(connection);
}

// The library's own parser takes the line after an empty value for that value, and so loses a
// header. It has no call for the raw block, but keeps the subject, the reply subject, the block and
// the data in a row, each with a NUL. `dial` refuses a version that does not.
std::string_view header_block(const natsMsg& message) {
  const char* reply = natsMsg_GetReply(&message);
  const char* before = reply != nullptr ? reply : natsMsg_GetSubject(&message);
  std::string_view block(before + std::strlen(before) + 1, natsMsg_GetData(&message));
  if (!block.empty()) block.remove_suffix(1);
  return block;
}

}  // namespace ferry::nats
