#!/usr/bin/env bash
# Runs a command with the current librdkafka in place of Debian's, or exits 77 if there is none.
set -euo pipefail

if [[ ! -v FERRY_TEST_CURRENT_RDKAFKA_DIR ]]; then
  echo "no current librdkafka: ./dev brokers fetches one if micromamba is on the PATH"
  exit 77
fi
# The loader only warns of a missing library, and the tests would then pass on the old one.
library=$(realpath --canonicalize-existing "$FERRY_TEST_CURRENT_RDKAFKA_DIR/librdkafka.so.1")
LD_PRELOAD=$library exec "$@"
