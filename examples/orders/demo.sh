#!/usr/bin/env bash
# Runs the orders example on FERRY_URL, or else on a SQLite file beside BIN_DIR.
set -euo pipefail

bin=$(realpath --relative-base=. -- "${1:?usage: demo.sh BIN_DIR, the folder that holds ferry and orders}")
queue=demo-orders

list=("$bin/ferry" dlq list "$queue")
if [[ ! -v FERRY_URL ]]; then
  export FERRY_URL
  FERRY_URL=sqlite:$(dirname -- "$bin")/demo.db
  list+=(--url "$FERRY_URL")
fi
started=$(date -u +%FT%T.%3NZ)

step() { printf '\n== %s\n' "$1"; }

step "Declare the queue"
"$bin/ferry" declare "$queue" --attempts 3 --retry-delay 200ms

step "The shop places four orders and cancels one"
"$bin/orders" place

step "Another producer, which ignores the contract, sends an invalid order"
"$bin/ferry" publish "$queue" '{"id": "order-5", "card": "good", "cents": -1}' \
  --type order.placed --id order-5

step "Billing runs until it is idle: order-2 succeeds on retry, order-3 never does"
"$bin/orders" bill 2>&1

step "Nothing is lost: the two that failed are dead letters"
"${list[@]}" --since "$started" # Leaves out those of earlier runs.

printf '\nTo list them yourself (add --json for their bodies):\n '
printf ' %q' "${list[@]}"
echo
