#!/usr/bin/env bash
# Fuzzes each target, or one, for some seconds. It goes on from the inputs that earlier runs found.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
source scripts/packages.sh

seconds=${1:-20}
[[ $# -le 2 && $seconds =~ ^[1-9][0-9]*$ ]] || die "usage: ./dev fuzz [SECONDS] [TARGET]"

install_for_tests
configure asan
cmake --build --preset asan --target fuzz >&2

mkdir -p build/fuzz
cd build/fuzz
FUZZ_CORPUS=corpus UBSAN_OPTIONS=print_stacktrace=1 setarch --addr-no-randomize \
  "$root/tests/fuzz/run.sh" "$root/build/asan/bin/fuzz" "${2:-all}" -max_total_time="$seconds"
