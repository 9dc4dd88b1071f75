# shellcheck shell=bash disable=SC2154
# moto's emulation of Amazon SQS, behind a proxy that checks signatures and limits. It keeps queues
# in memory, so a restart loses them.

broker_install() { true; } # it is in the tests' Python environment

broker_configure() { true; }

broker_run() {
  AWS_EC2_METADATA_DISABLED=true exec "$venv/bin/python" -B \
    "$root/tests/drivers/sqs/proxy/server.py" "$(port 0)" "$(port 1)" \
    "$tls/server.pem" "$tls/server.key"
}

broker_ready() { logged '^Ready'; }

broker_env() {
  print_export FERRY_TEST_SQS_URL "sqs://us-east-1?endpoint=http://127.0.0.1:$(port 0)"
  print_export FERRY_TEST_SQS_TLS_URL "sqs://us-east-1?endpoint=https://localhost:$(port 1)"
}
