# shellcheck shell=bash disable=SC2154
# Apache Kafka as one KRaft node. Ports: plain, TLS, SASL/PLAIN, controller, and a listener that
# sends its clients on to the next port, where a test may put a proxy.

pom=$root/scripts/brokers/kafka.pom.xml
jars=$(cache_for kafka "$pom")
rdkafka_version=2.14.1
rdkafka=$cache/librdkafka-$rdkafka_version

# These flags favour a quick start and little memory.
run_java() {
  java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
    -Djava.net.preferIPv4Stack=true -cp "$jars/*" "$@"
}

run_tool() { run_java -Dorg.slf4j.simpleLogger.defaultLogLevel=warn "$@"; }

broker_install() {
  apt_install kcat
  has java || apt_install default-jre-headless
  has mvn || apt_install maven
  fetch_once "$jars" mvn --batch-mode --quiet --file "$pom" dependency:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory="$jars"
  if has micromamba; then fetch_conda "$rdkafka" "librdkafka=$rdkafka_version"; fi
}

broker_configure() {
  local plain sasl
  plain=127.0.0.1:$(port 0)
  sasl=127.0.0.1:$(port 2)
  cat "$tls/server.key" "$tls/server.pem" >"$dir/keystore.pem"
  cat >"$dir/server.properties" <<EOF
process.roles=broker,controller
node.id=1
log.dirs=$dir/data
controller.quorum.voters=1@127.0.0.1:$(port 3)
controller.listener.names=CONTROLLER
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT,RELAYED:PLAINTEXT
listeners=PLAINTEXT://$plain,SSL://127.0.0.1:$(port 1),SASL_PLAINTEXT://$sasl,CONTROLLER://127.0.0.1:$(port 3),RELAYED://127.0.0.1:$(port 4)
advertised.listeners=PLAINTEXT://$plain,SSL://localhost:$(port 1),SASL_PLAINTEXT://$sasl,RELAYED://127.0.0.1:$(port 5)

ssl.keystore.type=PEM
ssl.keystore.location=$dir/keystore.pem
ssl.truststore.type=PEM
ssl.truststore.location=$tls/ca.pem
ssl.client.auth=requested
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_plaintext.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_ferry="ferry-secret";

auto.create.topics.enable=false
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
log.cleaner.dedupe.buffer.size=4194304
log.cleaner.backoff.ms=1000
log.index.size.max.bytes=1048576
EOF
  run_tool kafka.tools.StorageTool format --config "$dir/server.properties" \
    --cluster-id ferry-test-cluster-00A >/dev/null
}

broker_run() { run_java kafka.Kafka "$dir/server.properties"; }

broker_ready() { logged 'Kafka Server started'; }

broker_env() {
  print_export FERRY_TEST_KAFKA_URL "kafka://127.0.0.1:$(port 0)"
  print_export FERRY_TEST_KAFKA_TLS_URL "kafka://localhost:$(port 1)"
  print_export FERRY_TEST_KAFKA_SASL_URL "kafka://ferry:ferry-secret@127.0.0.1:$(port 2)"
  print_export FERRY_TEST_KAFKA_RELAY_PORTS "$(port 4) $(port 5)"
  if [[ -e $rdkafka/.complete ]]; then print_export FERRY_TEST_CURRENT_RDKAFKA_DIR "$rdkafka/lib"; fi
}

# Takes a class of org.apache.kafka.tools, as in: ctl kafka TopicCommand --list
broker_ctl() {
  run_tool "org.apache.kafka.tools.$1" --bootstrap-server "127.0.0.1:$(port 0)" "${@:2}"
}
