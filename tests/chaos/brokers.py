"""How to reach each broker, and to read and remove dead letters with a client other than Ferry."""

import asyncio
import contextlib
import json
import os
import re
import sqlite3
import subprocess
import urllib.request
from pathlib import Path

from journal import Letter
from link import Link

DEV = Path(__file__).resolve().parents[2] / "dev"
PORT = re.compile(r"(?<=127\.0\.0\.1:)\d+")


def output_of(*command):
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, timeout=300).stdout


def pairs(items):
    return dict(zip(items[::2], items[1::2], strict=True))


class Broker:
    """`url` goes through `links`, and `direct_url` does not."""

    options = ""

    def __init__(self, name, queue):
        self.name = name
        self.queue = queue
        self.address = os.environ[f"FERRY_TEST_{name.upper()}_URL"]
        self.port = int(PORT.search(self.address)[0])
        self.direct_url = self.address + self.options
        self.links = []
        self.url = PORT.sub(lambda port: self.relay(int(port[0])), self.direct_url)

    def relay(self, port):
        self.links.append(Link(port))
        return str(self.links[-1].port)

    def control(self, action, *arguments):
        return output_of(DEV, "brokers", action, self.name, *arguments)

    def restore_dead_letters(self):
        """Undoes what a `declare` would not."""

    def phantoms(self):
        """How many messages it counts that do not exist."""
        return 0

    def complaints(self):
        return []

    def clean_up(self):
        pass


class RabbitMq(Broker):
    options = "?in_process_delay=1s&max_reconnect_delay=500ms&heartbeat=2s"

    @contextlib.contextmanager
    def _channel(self):
        import pika

        login = pika.ConnectionParameters("127.0.0.1", self.port, heartbeat=0)
        with pika.BlockingConnection(login) as connection:
            yield connection.channel()

    def dead_letters(self):
        # The checker has each letter before it is acked.
        with self._channel() as channel:
            while (got := channel.basic_get(f"{self.queue}.dlq"))[0]:
                delivery, properties, body = got
                fields = {"id": properties.message_id, "type": properties.type}
                yield Letter.of(body.decode(), properties.headers, **fields)
                channel.basic_ack(delivery.delivery_tag)

    def remove_dead_letters(self):
        with self._channel() as channel:
            channel.queue_delete(f"{self.queue}.dlq")

    def clean_up(self):
        with self._channel() as channel:
            for suffix in ("", ".dlq", ".delay.1100"):
                channel.queue_delete(self.queue + suffix)


class RabbitMqCluster(RabbitMq):
    def node_of_leader(self):
        listing = self.control("ctl", "1", "list_queues", "name", "leader", "--formatter=json")
        leader = next(row["leader"] for row in json.loads(listing) if row["name"] == self.queue)
        return re.fullmatch(r"node(\d)@.*", leader)[1]

    def is_whole(self):
        with contextlib.suppress(subprocess.CalledProcessError):
            for node in "123":
                self.control("ctl", node, "await_startup")
            return True
        return False


class Kafka(Broker):
    options = "?partitions=12&rdkafka.heartbeat.interval.ms=200&rdkafka.session.timeout.ms=4000"

    def relay(self, _port):
        # Clients go where the broker sends them, so it has a listener that names the link's port.
        ports = os.environ["FERRY_TEST_KAFKA_RELAY_PORTS"].split()
        self.links.append(Link(*map(int, ports)))
        return ports[1]

    def dead_letters(self):
        server = f"127.0.0.1:{self.port}"
        listing = output_of("kcat", "-CJeq", "-b", server, "-t", f"{self.queue}.dlq")
        for record in map(json.loads, listing.splitlines()):
            yield Letter.of(record["payload"], pairs(record["headers"]), key=record["key"])

    def remove_dead_letters(self):
        self.control("ctl", "TopicCommand", "--delete", "--topic", re.escape(f"{self.queue}.dlq"))


class Sqs(Broker):
    options = "&visibility_timeout=4s&request_timeout=3s&wait_time=1s"

    def __init__(self, name, queue):
        import boto3

        super().__init__(name, queue)
        self._endpoint = f"http://127.0.0.1:{self.port}"
        self._client = boto3.client("sqs", region_name="us-east-1", endpoint_url=self._endpoint)

    def _dead_letter_url(self):
        name = re.sub(r"(\.fifo)?$", r"-dlq\1", self.queue, count=1)
        return self._client.get_queue_url(QueueName=name)["QueueUrl"]

    def dead_letters(self):
        url = self._dead_letter_url()
        request = {"QueueUrl": url, "MaxNumberOfMessages": 10, "MessageAttributeNames": ["All"]}
        request["MessageSystemAttributeNames"] = ["MessageGroupId"]
        while messages := self._client.receive_message(**request).get("Messages"):
            for message in messages:
                attributes = message["MessageAttributes"].items()
                headers = {name: value["StringValue"] for name, value in attributes}
                packed = json.loads(headers.get("x-ferry-headers", "[]"))
                headers |= {name: value for name, _, value in packed}
                headers.setdefault(
                    "x-ferry-key", message.get("Attributes", {}).get("MessageGroupId")
                )
                yield Letter.of(message["Body"], headers)
                self._client.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])

    def remove_dead_letters(self):
        self._client.delete_queue(QueueUrl=self._dead_letter_url())

    def complaints(self):
        with urllib.request.urlopen(f"{self._endpoint}/calls/{self.queue}", timeout=60) as answer:
            refused = json.load(answer).get("refused", 0)
        return [f"{refused} calls broke a limit of SQS"] if refused else []


class Redis(Broker):
    options = "?lease=2s&request_timeout=3s"

    def _command(self, *words):
        return output_of("redis-cli", "-h", "127.0.0.1", "-p", self.port, "-e", "--json", *words)

    def dead_letters(self):
        for _, fields in json.loads(self._command("XRANGE", f"{{{self.queue}}}.dlq", "-", "+")):
            headers = pairs(fields)
            yield Letter.of(headers["body"], headers)

    def remove_dead_letters(self):
        # A missing stream is made by the next write, so something else takes its place.
        self._command("SET", f"{{{self.queue}}}.dlq", "no stream")

    def restore_dead_letters(self):
        self._command("DEL", f"{{{self.queue}}}.dlq")


class Nats(Broker):
    options = "?lease=2s&request_timeout=3s"

    def _with_jetstream(self, act):
        import nats

        async def connected():
            async with await nats.connect(self.address) as connection:
                return await act(connection.jetstream(timeout=60), f"ferry_q_{self.queue}~dlq")

        return asyncio.run(connected())

    def dead_letters(self):
        async def read(jetstream, stream):
            state = (await jetstream.stream_info(stream)).state
            places = range(state.first_seq, state.last_seq + 1) if state.messages else []
            return [await jetstream.get_msg(stream, place) for place in places]

        return [Letter.of(each.data.decode(), each.headers) for each in self._with_jetstream(read)]

    def phantoms(self):
        # A killed server can go on redelivering, to nobody, messages that it has deleted.
        async def redelivered(jetstream, _):
            streams = (f"ferry_{kind}_{self.queue}" for kind in "qd")
            infos = [await jetstream.consumer_info(stream, "ferry") for stream in streams]
            return sum(info.num_redelivered for info in infos)

        return self._with_jetstream(redelivered)

    def remove_dead_letters(self):
        self._with_jetstream(lambda jetstream, stream: jetstream.delete_stream(stream))


class Sqlite(Broker):
    def __init__(self, folder, queue):
        self.folder = folder
        self.queue = queue
        self.links = []
        self.url = self.direct_url = f"sqlite:{folder}/ferry.db?lease=2s"

    def dead_letters(self):
        query = """SELECT message_id, type, key, headers, body
                   FROM messages JOIN contents USING (id) WHERE queue = ?"""
        with contextlib.closing(sqlite3.connect(self.folder / "ferry.db", timeout=60)) as file:
            rows = file.execute(query, [f"{self.queue}.dlq"]).fetchall()
        for id, type, key, packed, body in rows:
            texts = list(netstrings(packed))
            headers = dict(zip(texts[::3], texts[1::3], strict=True))
            yield Letter.of(body.decode(), headers, id=id, type=type, key=key.decode())


def netstrings(data):
    while data:
        size, data = data.split(b":", 1)
        yield data[: int(size)].decode()
        data = data[int(size) + 1 :]
