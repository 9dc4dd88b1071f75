"""A way from clients to a server on loopback that can be broken."""

import contextlib
import socket
import threading


class Link:
    def __init__(self, server_port, port=0):
        self._server = ("127.0.0.1", server_port)
        self._listener = socket.create_server(("127.0.0.1", port))
        self.port = self._listener.getsockname()[1]
        self._sockets = set()
        self._flowing = threading.Event()
        self.heal()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for end in list(self._sockets):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def stall(self):
        self._flowing.clear()

    def drop_replies(self):
        """The server goes on acting, and its clients never hear so."""
        self._drops_replies = True

    def heal(self):
        self._drops_replies = False
        self._flowing.set()

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection(self._server) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets |= {client, server}
            replies = threading.Thread(
                target=self._forward, args=(server, client, True), daemon=True
            )
            replies.start()
            self._forward(client, server, False)
            replies.join()
            self._sockets -= {client, server}

    def _forward(self, source, sink, replies):
        # A stream with a gap is nothing that a network produces, so a drop lasts for the link.
        dropping = False
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self._flowing.wait()
                dropping |= replies and self._drops_replies
                if not dropping:
                    sink.sendall(data)
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
