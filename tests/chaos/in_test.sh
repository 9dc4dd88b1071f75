#!/usr/bin/env bash
# in_test.sh BROKER ARGUMENT...: runs chaos.py for ctest. Without BROKER it skips, but fails in CI.
set -euo pipefail

variable=FERRY_TEST_${1^^}_URL
if [[ $1 && ! -v $variable ]]; then
  echo "$variable is not set. Run: ./dev brokers up && eval \"\$(./dev brokers env)\""
  [[ ${CI:-} == true ]] || exit 77
  exit 1
fi
exec "${FERRY_TEST_PYTHON:-python3}" -B "$(dirname "$0")/chaos.py" "${@:2}"
