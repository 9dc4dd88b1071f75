#!/usr/bin/env bash
# Builds and runs the benchmarks. A filter is PROGRAM or PROGRAM/NAME, or a part of each.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
source scripts/packages.sh

options=()
filter=
for argument; do
  case $argument in
    --json) options+=(--json) ;;
    -*) die "usage: ./dev bench [--json] [FILTER]" ;;
    *) filter=$argument ;;
  esac
done
if [[ $filter == */* ]]; then options+=("${filter#*/}"); fi

install_for_all_drivers
configure bench

mapfile -t selected < <(awk -v part="${filter%%/*}" 'part == "" || index($1, part)' build/bench/benchmarks.txt)
((${#selected[@]})) ||
  die "no benchmark matches '$filter'; there are: $(cut -d' ' -f1 build/bench/benchmarks.txt | xargs)"

programs=("${selected[@]%% *}")
cmake --build --preset bench --target "${programs[@]/#/bench_}" >&2

# A program runs beside its own brokers only, as idle ones take CPU time too.
run_program() (
  use_brokers "${@:2}"
  env --chdir build/bench "bin/bench_$1" "${options[@]}"
)

for line in "${selected[@]}"; do
  read -ra program_and_brokers <<<"$line"
  run_program "${program_and_brokers[@]}"
done
