"""A loopback proxy in front of a test server, which cuts or freezes one connection at a chosen point."""

import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit


@dataclass
class Proxy:
    fault: str  # cut or hang
    after: bytes  # the fault strikes the server's answer to the first request that holds this
    lets_through: int = 0  # bytes of that answer
    url: str = ""
    struck: threading.Event = field(default_factory=threading.Event)
    sockets: list = field(default_factory=list)

    def accept(self, listener, port):
        with suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.sockets += [client, server]
                asked = threading.Event()
                for direction in (self.requests, self.answers):
                    threading.Thread(target=direction, args=(client, server, asked), daemon=True).start()

    def requests(self, client, server, asked):
        with suppress(OSError):
            while data := client.recv(65536):
                if self.after in data and not self.struck.is_set():
                    asked.set()
                server.sendall(data)
        _shut(server)

    def answers(self, client, server, asked):
        left = self.lets_through
        with suppress(OSError):
            while data := server.recv(65536):
                if asked.is_set() and (left := left - len(data)) < 0:
                    client.sendall(data[: len(data) + left])
                    self.struck.set()
                    if self.fault == "hang":
                        while server.recv(65536):
                            pass
                    break
                client.sendall(data)
        _shut(client, server)


def _shut(*ends):
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


@contextmanager
def proxied(database, fault, after, lets_through=0):
    proxy, port = Proxy(fault, after, lets_through), urlsplit(database.url).port
    with socket.create_server(("127.0.0.1", 0)) as listener:
        in_clear = "sslmode=disable" if database.engine == "postgres" else "ssl_mode=disabled"
        proxy.url = database.url.replace(f":{port}/", f":{listener.getsockname()[1]}/") + f"?{in_clear}"
        threading.Thread(target=proxy.accept, args=(listener, port), daemon=True).start()
        try:
            yield proxy
        finally:
            _shut(listener, *proxy.sockets)
            for end in proxy.sockets:
                end.close()
    assert proxy.struck.is_set(), "The fault never struck."
