# shellcheck shell=bash disable=SC2154
# RabbitMQ 3.10 from Debian. Ports: AMQP, AMQP over TLS, Erlang distribution, epmd.

tools=/usr/lib/rabbitmq/bin

broker_install() { apt_install rabbitmq-server; }

broker_configure() {
  echo '[rabbitmq_auth_mechanism_ssl].' >"$dir/enabled_plugins"
  cat >"$dir/rabbitmq.conf" <<EOF
listeners.tcp.default = 127.0.0.1:$(port 0)
listeners.ssl.default = 127.0.0.1:$(port 1)
ssl_options.cacertfile = $tls/ca.pem
ssl_options.certfile = $tls/server.pem
ssl_options.keyfile = $tls/server.key
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = false
ssl_cert_login_from = common_name
auth_mechanisms.1 = PLAIN
auth_mechanisms.2 = EXTERNAL
max_message_size = 16777216
EOF
}

export_node_settings() {
  export HOME=$dir # for the Erlang cookie
  export ERL_CRASH_DUMP_SECONDS=0
  export ERL_EPMD_ADDRESS=127.0.0.1
  # Erlang's schedulers spin while they wait, unless told not to.
  export ERL_FLAGS='+sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1}'
  export RABBITMQ_NODENAME=$name@localhost
  export RABBITMQ_CONF_ENV_FILE=$dir/rabbitmq-env.conf
  export RABBITMQ_CONFIG_FILE=$dir/rabbitmq.conf
  export RABBITMQ_ADVANCED_CONFIG_FILE=$dir/advanced.config
  export RABBITMQ_ENABLED_PLUGINS_FILE=$dir/enabled_plugins
  export RABBITMQ_MNESIA_BASE=$dir/data
  export RABBITMQ_LOG_BASE=$dir
  export RABBITMQ_LOGS=-
  RABBITMQ_DIST_PORT=$(port 2)
  ERL_EPMD_PORT=$(port 3)
  export RABBITMQ_DIST_PORT ERL_EPMD_PORT
}

# Left to itself, Erlang would start epmd as a daemon that outlives the broker.
start_epmd() {
  export_node_settings
  epmd &
  await 60 epmd -names
}

broker_run() {
  start_epmd
  exec "$tools/rabbitmq-server"
}

broker_ready() { logged 'Server startup complete'; }

broker_env() {
  print_export "FERRY_TEST_${name^^}_URL" "amqp://guest:guest@127.0.0.1:$(port 0)"
  print_export "FERRY_TEST_${name^^}_TLS_URL" "amqps://guest:guest@localhost:$(port 1)"
}

broker_ctl() {
  export_node_settings
  exec "$tools/rabbitmqctl" "$@"
}
