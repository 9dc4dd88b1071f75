# shellcheck shell=bash disable=SC2154
# moto's emulation of Amazon SQS. It keeps queues in memory, so a restart loses them.

broker_install() { true; } # it is in the tests' Python environment

broker_configure() { true; }

broker_run() { exec "$venv/bin/moto_server" --host 127.0.0.1 --port "$(port 0)"; }

broker_ready() { logged 'Running on'; }

broker_env() {
  print_export FERRY_TEST_SQS_URL "sqs://us-east-1?endpoint=http://127.0.0.1:$(port 0)"
}
