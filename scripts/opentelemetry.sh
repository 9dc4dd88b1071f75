# shellcheck shell=bash disable=SC2154
# OpenTelemetry's C++ SDK from conda-forge, since Debian 12 has none.

opentelemetry_version=1.27.0
opentelemetry=$cache/opentelemetry-$opentelemetry_version

# Keeps only the SDK and the C++ runtime that it needs. The rest of a conda prefix, such as its
# nlohmann/json and OpenSSL, would hide Debian's from whatever links the SDK.
create_opentelemetry() {
  local full=$opentelemetry/conda-prefix
  mkdir -p "$opentelemetry"/{include,lib/cmake}
  fetch_conda "$full" "libopentelemetry-cpp=$opentelemetry_version"
  mv "$full/include/opentelemetry" "$opentelemetry/include"
  mv "$full/lib/cmake/opentelemetry-cpp" "$opentelemetry/lib/cmake"
  mv "$full"/lib/{libopentelemetry_*,libstdc++.so.6*,libgcc_s.so.1} "$opentelemetry/lib"
  rm -rf "$full" "$full.lock"
}

# Configures build/debug, with ferry::otel if the SDK can be had.
configure_debug() {
  if has micromamba; then
    fetch_once "$opentelemetry" create_opentelemetry
  else
    say "not fetching OpenTelemetry, which needs micromamba on the PATH"
  fi
  configure debug "-Dopentelemetry-cpp_ROOT=$opentelemetry"
}
