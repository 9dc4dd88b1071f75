#!/usr/bin/env bash
# Keeps each driver under load and outages, and fails if its memory, threads or descriptors grow.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
source scripts/opentelemetry.sh
source scripts/packages.sh

known=(memory sqlite rabbitmq kafka sqs redis nats)
usage="usage: ./dev soak [--minutes N] [DRIVER...]; the drivers are ${known[*]}"

minutes=10
declare -A asked=()
while (($#)); do
  if [[ $1 == --minutes && ${2:-} =~ ^[1-9][0-9]{0,4}$ ]]; then
    minutes=$2
    shift
  elif [[ $1 =~ ^[a-z]+$ && " ${known[*]} " == *" $1 "* ]]; then
    asked[$1]=yes
  else
    die "$usage"
  fi
  shift
done

drivers=()
servers=()
for driver in "${known[@]}"; do
  [[ ${#asked[@]} == 0 || -v asked[$driver] ]] || continue
  drivers+=("$driver")
  [[ $driver == memory || $driver == sqlite ]] || servers+=("$driver")
done

install_for_tests
configure_debug
cmake --build --preset debug --target soak >&2
use_brokers "${servers[@]}"
say "soaking ${drivers[*]} for $minutes min"
build/debug/bin/soak $((minutes * 60)) "${drivers[@]}"
