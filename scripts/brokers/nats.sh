# shellcheck shell=bash disable=SC2154
# NATS with JetStream from Debian. A server has only one client port, so TLS is a second server
# with streams of its own.

PATH=$PATH:/usr/sbin

broker_install() { apt_install nats-server; }

broker_configure() { true; }

# run_server NAME PORT OPTION...
run_server() {
  nats-server --addr 127.0.0.1 --port "$2" --jetstream --store_dir "$dir/$1" "${@:3}"
}

broker_run() {
  run_server tls "$(port 1)" --tls --tlscert "$tls/server.pem" --tlskey "$tls/server.key" &
  run_server plain "$(port 0)"
}

broker_ready() { logged 'Server is ready' 2; }

broker_env() {
  print_export FERRY_TEST_NATS_URL "nats://127.0.0.1:$(port 0)"
  print_export FERRY_TEST_NATS_TLS_URL "nats://localhost:$(port 1)"
}
