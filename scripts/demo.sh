#!/usr/bin/env bash
# Builds the example and the tool with the one driver that FERRY_URL needs, and runs the demo.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
source scripts/packages.sh

url=${FERRY_URL-sqlite:}
scheme=${url%%:*}
case ${scheme,,} in
  sqlite | kafka | sqs | redis | nats) driver=${scheme,,} ;;
  amqp | amqps) driver=rabbitmq ;;
  rediss) driver=redis ;;
  *) die "the demo needs a FERRY_URL that starts with sqlite:, amqp[s]:, kafka:, sqs:, redis[s]: or nats:" ;;
esac

install_for_driver "$driver"
configure release -B build/demo -DFERRY_DRIVERS="$driver" -DFERRY_BUILD_EXAMPLES=ON
cmake --build build/demo --target orders ferry_cli
exec examples/orders/demo.sh "$root/build/demo/bin"
