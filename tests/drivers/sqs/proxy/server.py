"""The SQS that tests use: moto, behind a proxy that refuses what AWS would.

usage: server.py PORT TLS_PORT CERTIFICATE KEY

GET /calls/PREFIX counts the calls made on the queues whose names start so: by action, as "all",
and as "refused" those that broke a limit. Calls for other services, such as SNS, go to moto.
"""

import collections
import json
import select
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from emulator import Emulator
from limits import Refusal, check_limits, check_signature

emulator = Emulator()
calls = collections.defaultdict(collections.Counter)
calls_lock = threading.Lock()


def count(queue, *names):
    with calls_lock:
        calls[queue].update(names)


def calls_on(prefix):
    with calls_lock:
        chosen = (counts for queue, counts in calls.items() if queue.startswith(prefix))
        return sum(chosen, collections.Counter())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if self.path.startswith("/calls/"):
            self.send_json(200, calls_on(self.path.removeprefix("/calls/")))
        else:
            self.relay(emulator.forward("GET", self.path, self.headers, b""))

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        service, _, action = self.headers.get("X-Amz-Target", "").partition(".")
        if len(body) < length:
            self.close_connection = True
        elif service == "AmazonSQS":
            self.serve_sqs(action, body)
        else:
            self.relay(emulator.forward("POST", self.path, self.headers, body))

    def serve_sqs(self, action, body):
        request = json.loads(body)
        queue = request.get("QueueName") or request.get("QueueUrl", "").rpartition("/")[2]
        count(queue, action, "all")
        try:
            region = check_signature(self.path, self.headers, body)
            check_limits(action, request)
        except Refusal as refusal:
            count(queue, "refused")
            error = {"__type": f"com.amazonaws.sqs#{refusal.code}", "message": str(refusal)}
            self.send_json(400, error)
            return
        response = emulator.call(action, region, queue, self.headers, request, self.caller_left)
        if response is None:
            self.send_json(200, {})
        else:
            self.relay(response)

    def caller_left(self):
        # A client that awaits an answer sends nothing, unless it hangs up.
        return bool(select.select([self.connection], [], [], 0)[0])

    def relay(self, response):
        self.send(response.status_code, response.headers.items(), response.get_data())

    def send_json(self, status, value):
        content_type = ("Content-Type", "application/x-amz-json-1.0")
        self.send(status, [content_type], json.dumps(value).encode())

    def send(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() != "content-length":
                self.send_header(name, value)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        # Tests cut links and refuse certificates on purpose.
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


def main(port, tls_port, certificate, key):
    plain = Server(("127.0.0.1", int(port)), Handler)
    secure = Server(("127.0.0.1", int(tls_port)), Handler)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    secure.socket = context.wrap_socket(
        secure.socket, server_side=True, do_handshake_on_connect=False
    )
    threading.Thread(target=secure.serve_forever, daemon=True).start()

    # moto loads a service on its first call, which can take longer than a client waits.
    warm_up = {
        "Host": f"127.0.0.1:{port}",
        "Authorization": "AWS4-HMAC-SHA256 Credential=proxy/20000101/us-east-1/sqs/aws4_request",
        "Content-Type": "application/x-amz-json-1.0",
        "X-Amz-Target": "AmazonSQS.ListQueues",
    }
    assert emulator.forward("POST", "/", warm_up, b"{}").status_code == 200
    print("Ready", flush=True)
    plain.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
