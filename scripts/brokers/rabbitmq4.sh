# shellcheck shell=bash disable=SC2154
# RabbitMQ 4.2 from conda-forge, set up like Debian's.

# shellcheck source=scripts/brokers/rabbitmq.sh
source "$root/scripts/brokers/rabbitmq.sh"

version=4.2.5
prefix=$cache/rabbitmq-$version
tools=$prefix/lib/rabbitmq/sbin
PATH=$prefix/bin:$PATH

broker_available() { has micromamba; }

broker_install() { fetch_conda "$prefix" "rabbitmq-server=$version"; }
