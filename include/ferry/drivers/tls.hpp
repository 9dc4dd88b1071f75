#pragma once

#include <string>

namespace ferry {

/// How to secure a link to a broker. The server's certificate and host name are always verified.
/// Files are PEM. Each comment starts with the URL parameter that sets the field.
struct TlsOptions {
  std::string ca_file{};       ///< `tls_ca`: the authorities to trust. Else the system's.
  std::string cert_file{};     ///< `tls_cert`: the client's certificate and its chain.
  std::string key_file{};      ///< `tls_key`: its private key. Else the key is in `cert_file`.
  std::string key_password{};  ///< `tls_key_password`: for an encrypted key.
  /// `tls_server_name`: the name that the server's certificate must bear. Else the host's.
  std::string server_name{};

  bool operator==(const TlsOptions&) const = default;
};

}  // namespace ferry
