#!/usr/bin/env bash
# Runs every test against real brokers, then the marked ones again under the sanitizers.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
source scripts/opentelemetry.sh
source scripts/packages.sh

install_for_tests
configure_debug
cmake --build --preset debug

mapfile -t brokers < <(ctest --preset debug --print-labels | sed -n '/^  sanitize$/d; s/^  //p')
use_brokers "${brokers[@]}"
ctest --preset debug

for sanitizer in tsan asan; do
  configure "$sanitizer"
  cmake --build --preset "$sanitizer"
  # GCC 12's sanitizers cannot cope with the address randomisation of newer kernels.
  setarch --addr-no-randomize ctest --preset "$sanitizer"
done
