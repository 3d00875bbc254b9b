"""A slow network on one machine: relays on loopback that share one line, and count what crosses it."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

MEGABITS = 200
_BURST_SECONDS = 0.005  # a sleep overshoots, and the line may catch up by this much


class Line:
    """One direction. It limits the rate, and adds no latency."""

    def __init__(self) -> None:
        self.bytes, self._free_at, self._lock = 0, 0.0, threading.Lock()

    def carry(self, sender: socket.socket, receiver: socket.socket) -> None:
        with suppress(OSError):
            while data := sender.recv(65536):
                with self._lock:
                    self.bytes += len(data)
                    self._free_at = max(self._free_at, time.monotonic() - _BURST_SECONDS)
                    arrives = self._free_at = self._free_at + len(data) * 8 / (MEGABITS * 1e6)
                if (wait := arrives - time.monotonic()) > 0:
                    time.sleep(wait)
                receiver.sendall(data)
        with suppress(OSError):
            receiver.shutdown(socket.SHUT_WR)


class SlowLink:
    """The client is at one end, and every server at the other."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._up, self._down = stack, Line(), Line()

    @classmethod
    @contextmanager
    def opened(cls) -> Iterator["SlowLink"]:
        with ExitStack() as stack:
            yield cls(stack)

    @property
    def bytes(self) -> int:
        return self._up.bytes + self._down.bytes

    def to(self, url: str) -> str:
        """The same database, reached over the link."""
        listener, port = self._stack.enter_context(socket.create_server(("127.0.0.1", 0))), urlsplit(url).port
        threading.Thread(target=self._accept, args=(listener, port), daemon=True).start()
        return url.replace(f":{port}/", f":{listener.getsockname()[1]}/")

    def _accept(self, listener: socket.socket, port: int) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=(listener.accept()[0], port), daemon=True).start()

    def _relay(self, client: socket.socket, port: int) -> None:
        with client, socket.create_connection(("127.0.0.1", port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            requests = threading.Thread(target=self._up.carry, args=(client, server), daemon=True)
            requests.start()
            self._down.carry(server, client)
            requests.join()
