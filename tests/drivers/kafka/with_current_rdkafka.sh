#!/usr/bin/env bash
# with_current_rdkafka.sh SHARDS COMMAND...: runs a test program in that many processes, with
# the current librdkafka in place of Debian's. Exits 77 if there is none.
set -euo pipefail

if [[ ! -v FERRY_TEST_CURRENT_RDKAFKA_DIR ]]; then
  echo "no current librdkafka: ./dev brokers fetches one if micromamba is on the PATH"
  exit 77
fi
# The loader only warns of a missing library, and the tests would then pass on the old one.
# It needs a newer OpenSSL than Debian's, which the program would otherwise have loaded first.
libraries=$(realpath --canonicalize-existing \
  "$FERRY_TEST_CURRENT_RDKAFKA_DIR"/{librdkafka.so.1,libssl.so.3,libcrypto.so.3} | paste -sd:)
seq 0 $(($1 - 1)) |
  xargs -P 0 -I {} env LD_PRELOAD="$libraries" GTEST_TOTAL_SHARDS="$1" GTEST_SHARD_INDEX={} "${@:2}"
