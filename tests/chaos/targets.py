"""The setups that a run can have, and the faults that each can suffer."""

from dataclasses import dataclass

import brokers
import faults


@dataclass(frozen=True)
class Target:
    broker: type
    server: str | None  # its name in ./dev brokers
    faults: tuple
    ordering: str = "none"
    workers: int = 3
    keys: int = 200
    prefetch: int = 256
    share: float = 1  # of the messages, against other targets
    fifo: bool = False
    small_disk: bool = False


NETWORKED = (*faults.PROCESSES, *faults.LINKS, faults.remove_dead_letters)
SERVED = (*NETWORKED, faults.kill_broker)
CLUSTERED = (faults.kill_leader, faults.kill_worker, *faults.LINKS)
CRAMPED = (faults.fill_disk, faults.kill_worker, faults.kill_producer)
# The emulator is slow, and forgets its queues if it is killed.
EMULATED = {"faults": NETWORKED, "keys": 40, "prefetch": 16, "share": 0.03}

TARGETS = {
    "sqlite": Target(brokers.Sqlite, None, faults.PROCESSES),
    "sqlite-key": Target(brokers.Sqlite, None, faults.PROCESSES, "key", share=0.5),
    "sqlite-full-disk": Target(brokers.Sqlite, None, CRAMPED, share=0.5, small_disk=True),
    "rabbitmq": Target(brokers.RabbitMq, "rabbitmq", SERVED),
    "rabbitmq4": Target(brokers.RabbitMq, "rabbitmq4", SERVED),
    "rabbitmq-key": Target(brokers.RabbitMq, "rabbitmq", SERVED, "key", workers=1, share=0.25),
    "rabbitmq-cluster": Target(brokers.RabbitMqCluster, "cluster", CLUSTERED, share=0.5),
    "kafka": Target(brokers.Kafka, "kafka", SERVED, "partition"),
    "kafka-key": Target(brokers.Kafka, "kafka", SERVED, "key", share=0.5),
    "sqs": Target(brokers.Sqs, "sqs", **EMULATED),
    "sqs-fifo": Target(brokers.Sqs, "sqs", ordering="key", fifo=True, **EMULATED),
    "redis": Target(brokers.Redis, "redis", SERVED),
    "nats": Target(brokers.Nats, "nats", SERVED),
}
