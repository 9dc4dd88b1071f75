# shellcheck shell=bash
# The Debian packages that each kind of build needs.

base_packages=(
  g++ cmake ninja-build ccache mold pkg-config
  libboost1.81-dev libboost-url1.81-dev libboost-filesystem1.81-dev
  libsimdjson-dev nlohmann-json3-dev libspdlog-dev libfmt-dev libcli11-dev libssl-dev zlib1g-dev
  libcurl4-openssl-dev libtomlplusplus-dev prometheus-cpp-dev libpq-dev
)

declare -A client_packages=(
  [sqlite]=libsqlite3-dev
  [rabbitmq]=librabbitmq-dev
  [kafka]=librdkafka-dev
  [sqs]=libcurl4-openssl-dev
  [redis]=libhiredis-dev
  [nats]=libnats-dev
)

test_packages=(
  libgtest-dev libgmock-dev librapidcheck-dev libprotobuf-dev protobuf-compiler clang-19 prometheus
  libclang-rt-19-dev python3-cryptography
)

install_for_driver() { apt_install "${base_packages[@]}" "${client_packages[$1]}"; }

install_for_all_drivers() { apt_install "${base_packages[@]}" "${client_packages[@]}"; }

install_for_tests() {
  apt_install "${base_packages[@]}" "${client_packages[@]}" "${test_packages[@]}"
}
