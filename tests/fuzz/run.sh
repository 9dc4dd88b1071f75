#!/usr/bin/env bash
# run.sh PROGRAM TARGET|all FLAG...: fuzzes each target in turn, with these flags of libFuzzer's.
# The inputs are kept in FUZZ_CORPUS if that is set. One that fails is left in the working folder.
set -euo pipefail

program=$1
targets=$2
if [[ $targets == all ]]; then targets=$("$program"); fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

status=0
for target in $targets; do
  if "$program" "$target" "${FUZZ_CORPUS:-$scratch}/$target" -artifact_prefix="$target-" \
    -max_len=4096 -timeout=30 -rss_limit_mb=1024 -malloc_limit_mb=64 -reload=0 "${@:3}" \
    2>"$scratch/log"; then
    echo "$target: $(tail -n 1 "$scratch/log")"
  else
    status=1
    echo "$target: FAILED"
    grep -v '^#[0-9]' "$scratch/log"
  fi
done
exit "$status"
