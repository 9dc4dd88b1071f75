# shellcheck shell=bash disable=SC2154
# Redis from Debian, which syncs every write before it replies. Ports: plain, TLS.

broker_install() { apt_install redis-server; }

broker_configure() {
  cat >"$dir/redis.conf" <<EOF
bind 127.0.0.1
port $(port 0)
tls-port $(port 1)
tls-ca-cert-file "$tls/ca.pem"
tls-cert-file "$tls/server.pem"
tls-key-file "$tls/server.key"
tls-auth-clients optional
dir "$dir"
save ""
appendonly yes
appendfsync always
EOF
}

broker_run() { exec redis-server "$dir/redis.conf"; }

broker_ready() { logged 'Ready to accept connections'; }

broker_env() {
  print_export FERRY_TEST_REDIS_URL "redis://127.0.0.1:$(port 0)"
  print_export FERRY_TEST_REDIS_TLS_URL "rediss://localhost:$(port 1)"
}

broker_ctl() { exec redis-cli -h 127.0.0.1 -p "$(port 0)" "$@"; }
