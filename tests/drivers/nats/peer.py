"""A client that knows nothing of Ferry.

peer.py URL publish SUBJECT BODY [NAME=VALUE...]
peer.py URL take STREAM            prints the headers and body of a message, and acks it
peer.py URL api OPERATION [JSON]   calls JetStream's API, and prints the reply
peer.py URL update STREAM JSON     changes some of a stream's settings
"""

import asyncio
import json
import sys

import nats

PATIENCE = 30


async def publish(client, subject, body, *headers):
    pairs = dict(header.split("=", 1) for header in headers)
    await client.jetstream().publish(subject, body.encode(), PATIENCE, headers=pairs or None)


async def take(client, stream):
    subscription = await client.jetstream().pull_subscribe_bind("ferry", stream)
    (message,) = await subscription.fetch(1, PATIENCE)
    await message.ack_sync(PATIENCE)
    lines = [f"{name}: {value}" for name, value in sorted(message.headers.items())]
    return "\n".join([*lines, message.data.decode()])


async def api(client, operation, request=""):
    reply = await client.request(f"$JS.API.{operation}", request.encode(), PATIENCE)
    if "error" in json.loads(reply.data):
        sys.exit(reply.data.decode())
    return reply.data.decode()


async def update(client, stream, changes):
    settings = json.loads(await api(client, f"STREAM.INFO.{stream}"))["config"]
    await api(client, f"STREAM.UPDATE.{stream}", json.dumps(settings | json.loads(changes)))


async def main(url, command, *arguments):
    commands = {each.__name__: each for each in (publish, take, api, update)}
    client = await nats.connect(url, connect_timeout=PATIENCE, allow_reconnect=False)
    print(await commands[command](client, *arguments) or "", end="")
    await client.close()


asyncio.run(main(*sys.argv[1:]))
