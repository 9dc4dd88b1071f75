"""Talks to RabbitMQ with pika, and knows nothing of Ferry: client.py COMMAND URL QUEUE."""

import datetime
import decimal
import sys

import pika

TYPED_HEADERS = {
    "count": 7,
    "large": 2**40,
    "flag": True,
    "price": decimal.Decimal("12.5"),
    "when": datetime.datetime(2024, 5, 1, tzinfo=datetime.UTC),
    "list": [1, "two", False],
    "table": {"inner": {"depth": 2}},
    "raw": b"\xff\x00",
    "nothing": None,
    "text": "Zürich",
}


def send(channel, queue):
    """Sends through a queue in which the message expires, so that it has a real x-death."""
    arguments = {
        "x-message-ttl": 0,
        "x-dead-letter-exchange": "",
        "x-dead-letter-routing-key": queue,
    }
    channel.queue_declare(f"{queue}.first", durable=True, arguments=arguments)
    properties = pika.BasicProperties(
        message_id="from-pika", type="order.placed", app_id="pika", headers=TYPED_HEADERS
    )
    channel.basic_publish("", f"{queue}.first", b"{}", properties, mandatory=True)


def send_with_cc(channel, queue):
    properties = pika.BasicProperties(headers={"CC": [f"{queue}.other"]})
    channel.basic_publish("", queue, b"{}", properties, mandatory=True)


def read(channel, queue):
    """Takes one message and prints it, a line for each property and header."""
    _, properties, body = channel.basic_get(queue, auto_ack=True)
    print(f"body={body!r}")
    for name, value in vars(properties).items():
        if name != "headers":
            print(f"{name}={getattr(value, 'value', value)!r}")
    for name, value in properties.headers.items():
        print(f"{name}: {value!r}")


def call(channel, queue, replies):
    """Sends a request, and prints the reply's correlation id and body."""

    def on_reply(_channel, _method, properties, body):
        print(properties.correlation_id, body.decode())
        channel.stop_consuming()

    channel.basic_consume(replies, on_reply, auto_ack=True)
    properties = pika.BasicProperties(reply_to=replies, correlation_id="call-1")
    channel.basic_publish("", queue, b"ping", properties, mandatory=True)
    channel.start_consuming()


def call_with_own_queue(channel, queue):
    call(channel, queue, channel.queue_declare("", exclusive=True).method.queue)


def call_with_direct_reply(channel, queue):
    call(channel, queue, "amq.rabbitmq.reply-to")


COMMANDS = {
    "send": send,
    "send-with-cc": send_with_cc,
    "read": read,
    "call-with-own-queue": call_with_own_queue,
    "call-with-direct-reply": call_with_direct_reply,
}


def main():
    command, url, queue = sys.argv[1:]
    with pika.BlockingConnection(pika.URLParameters(url)) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        COMMANDS[command](channel, queue)


if __name__ == "__main__":
    main()
