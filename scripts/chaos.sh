#!/usr/bin/env bash
# Runs producers and workers on every durable driver under a seeded schedule of faults.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
source scripts/packages.sh

install_for_tests
configure bench -DFERRY_BUILD_TESTS=ON
cmake --build --preset bench --target chaos_service >&2

requirements=scripts/brokers/requirements.txt
venv=$(cache_for python "$requirements")
fetch_venv "$venv" "$requirements"
exec "$venv/bin/python" -B tests/chaos/suite.py --service build/bench/bin/chaos_service "$@"
