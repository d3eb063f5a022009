"""A TCP proxy on loopback that can fail as a network does."""

import contextlib
import socket
import threading


class Proxy:
    """Forwards `self.port` to `target_port`."""

    def __init__(self, target_port):
        self.target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets, self._muted = set(), set()
        self._marker, self.replies_lost = None, 0
        # While this is set, new connections are closed at once.
        self.refusing = False

    def cut(self):
        """Ends every open connection. New ones work."""
        for each in list(self._sockets):
            _end(each)

    def mute(self):
        """On every open connection, requests still arrive and replies never do."""
        self._muted |= self._sockets

    def lose_commit_reply(self, marker):
        """PostgreSQL commits the next transaction that holds these bytes, and its client never learns that."""
        self._marker = marker

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client):
        if self.refusing:
            client.close()
            return
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", self.target_port)) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets.add(client)
            doomed = threading.Event()
            replies = threading.Thread(target=self._pass_replies, args=(server, client, doomed), daemon=True)
            replies.start()
            try:
                self._pass_requests(client, server, doomed)
            finally:
                self._sockets.discard(client)
                _end(server)
                replies.join()

    def _pass_requests(self, client, server, doomed):
        marked = False
        while data := client.recv(65536):
            marked |= self._marker is not None and self._marker in data
            if marked and self._marker is not None and b"COMMIT\0" in data:
                self._marker, marked = None, False
                doomed.set()
            server.sendall(data)

    def _pass_replies(self, server, client, doomed):
        with contextlib.suppress(OSError):
            while (data := server.recv(65536)) and not doomed.is_set():
                if client not in self._muted:
                    client.sendall(data)
        self.replies_lost += doomed.is_set()
        _end(client)

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *error):
        _end(self._listener)
        self._listener.close()
        self.cut()


def _end(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
