"""moto, mended where it differs from SQS in ways that would hide a fault or invent one.

moto is not thread-safe: a delete can lose a message that is being sent, and two long polls can take
the same message or FIFO group. So calls take turns, and a poll waits here.
"""

import functools
import json
import threading
import time

from moto.core import DEFAULT_ACCOUNT_ID
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.sqs import models
from werkzeug.test import Client

DEDUPLICATION_SECONDS = 300

# For each message that it touches, moto walks the whole queue several times, reading a slow clock
# at every step. Once for each call is enough.
queue_attributes = functools.cache(models.Queue.attributes.fget)
models.Queue.attributes = property(queue_attributes)
models.unix_time_millis = lambda: time.time() * 1000


class Emulator:
    def __init__(self):
        self.moto = Client(DomainDispatcherApplication(create_backend_app), use_cookies=False)
        self.turn = threading.Condition()
        self.first_sent = {}

    def forward(self, method, path, headers, body):
        with self.turn:
            self.turn.notify_all()
            queue_attributes.cache_clear()
            return self.moto.open(
                path,
                base_url=f"http://{headers['Host']}",
                method=method,
                headers=[item for item in headers.items() if item[0].lower() != "content-length"],
                data=body,
            )

    def call(self, action, region, name, headers, request, caller_left):
        with self.turn:
            queue = models.sqs_backends[DEFAULT_ACCOUNT_ID][region].queues.get(name)
            if queue and action == "ReceiveMessage":
                wait = request.get("WaitTimeSeconds", queue.receive_message_wait_time_seconds)
                if not self.await_messages(queue, wait, caller_left):
                    return None
                request = request | {"WaitTimeSeconds": 0}

            response = self.forward("POST", "/", headers, json.dumps(request))
            if queue and action == "ReceiveMessage":
                forget_old_receipts(queue)
            if queue and queue.fifo_queue and action.startswith("SendMessage"):
                self.drop_repeats(queue)
            return response

    def await_messages(self, queue, seconds, caller_left):
        deadline = time.monotonic() + seconds
        while not caller_left():
            # moto frees a group's expired messages one by one, and hands out the last first.
            queue.pending_messages.difference_update(queue.messages)
            blocked = queue.pending_message_groups if queue.fifo_queue else ()
            if any(message.group_id not in blocked for message in queue.messages):
                return True
            if time.monotonic() >= deadline:
                break
            self.turn.wait(0.05)
        return False

    def drop_repeats(self, queue):
        """SQS remembers a deduplication id even after its message has been deleted."""
        now = time.monotonic()
        for message in queue.messages:
            key = (queue.name, message.deduplication_id)
            first_id, sent_at = self.first_sent.setdefault(key, (message.id, now))
            if now - sent_at > DEDUPLICATION_SECONDS:
                self.first_sent[key] = (message.id, now)
            elif first_id != message.id:
                queue._messages.remove(message)


def forget_old_receipts(queue):
    """Only a message's latest receipt is sure to work in SQS."""
    for message in queue.pending_messages:
        message._old_receipt_handles.clear()
