# shellcheck shell=bash disable=SC2154
# Three nodes of Debian's RabbitMQ. Ports: AMQP for each, epmd, Erlang distribution for each.

# shellcheck source=scripts/brokers/rabbitmq.sh
source "$root/scripts/brokers/rabbitmq.sh"

nodes=(1 2 3)

broker_configure() {
  local node
  echo '[].' >"$dir/enabled_plugins"
  for node in "${nodes[@]}"; do
    cat >"$dir/node$node.conf" <<EOF
listeners.tcp.default = 127.0.0.1:$(port $((node - 1)))
cluster_formation.peer_discovery_backend = classic_config
cluster_formation.classic_config.nodes.1 = node1@localhost
EOF
  done
}

use_node() {
  export_node_settings
  export RABBITMQ_NODENAME=node$1@localhost
  export RABBITMQ_CONFIG_FILE=$dir/node$1.conf
  export RABBITMQ_PID_FILE=$dir/node$1.pid
  RABBITMQ_DIST_PORT=$(port $((3 + $1)))
}

# A node that is killed stays away for long enough that the others must do without it.
keep_running() {
  use_node "$1"
  while true; do
    "$tools/rabbitmq-server" || true
    sleep 10
  done
}

broker_run() {
  local node
  start_epmd
  for node in "${nodes[@]}"; do
    keep_running "$node" &
    await 120 logged 'Server startup complete' "$node"
  done
  wait
}

broker_ready() { logged 'Server startup complete' ${#nodes[@]}; }

broker_env() {
  print_export FERRY_TEST_CLUSTER_URL \
    "amqp://guest:guest@127.0.0.1:$(port 0),127.0.0.1:$(port 1),127.0.0.1:$(port 2)"
}

# Takes a node's number, and then "kill" or the arguments of rabbitmqctl.
broker_ctl() {
  use_node "$1"
  if [[ $2 == kill ]]; then
    kill -s KILL "$(<"$RABBITMQ_PID_FILE")"
  else
    exec "$tools/rabbitmqctl" "${@:2}"
  fi
}
