"""The connection between a barrier task and the driver. Spark offers none while a task is running."""

import hmac
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from pickle import loads

from pyspark import cloudpickle

_HANDSHAKE_SECONDS = 10.0
_MAC_BYTES = 32


class SocketChannel:
    """A `Channel` over TCP. Both ends prove that they hold the job's secret, and sign each message with it.

    Messages are pickles, which can run code. So nothing is unpickled before its HMAC has been checked.
    """

    def __init__(self, connected: socket.socket, secret: bytes) -> None:
        connected.settimeout(None)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._socket, self._secret = connected, secret
        self._connection = Connection(connected.dup().detach())
        self._send_lock = threading.Lock()

    @classmethod
    def connect(cls, address: tuple[str, int], secret: bytes, timeout: float) -> "SocketChannel":
        channel = cls(socket.create_connection(address, timeout), secret)
        channel.authenticate(answer_challenge, deliver_challenge, timeout=timeout)
        return channel

    def authenticate(self, *steps: Callable[[Connection, bytes], None], timeout: float) -> None:
        """Runs the challenges of `multiprocessing`, which have no timeout of their own."""
        watchdog = threading.Timer(timeout, self.close)
        watchdog.daemon = True
        watchdog.start()
        try:
            for step in steps:
                step(self._connection, self._secret)
        finally:
            watchdog.cancel()

    def send(self, message: object) -> None:
        pickled = cloudpickle.dumps(message)
        with self._send_lock:
            self._connection.send_bytes(self._mac(pickled) + pickled)

    def receive(self) -> object:
        signed = self._connection.recv_bytes()
        mac, pickled = signed[:_MAC_BYTES], signed[_MAC_BYTES:]
        if not hmac.compare_digest(mac, self._mac(pickled)):
            raise AuthenticationError("a message was changed in transit")
        return loads(pickled)

    def close(self) -> None:
        """Also wakes a thread that is waiting in `receive`."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _mac(self, data: bytes) -> bytes:
        return hmac.digest(self._secret, data, "sha256")


class ChannelServer:
    """Listens on a free port, and calls `handle` on a new thread for each client that holds the secret."""

    def __init__(self, host: str, secret: bytes, handle: Callable[[SocketChannel], None]) -> None:
        family = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0][0]
        self._server = socket.create_server((host, 0), family=family, backlog=socket.SOMAXCONN)
        self._server.settimeout(0.2)  # This is how soon `close` takes effect.
        self.port: int = self._server.getsockname()[1]
        self._secret, self._handle = secret, handle
        self._is_closed = threading.Event()
        threading.Thread(target=self._accept_all, name="boskage-server", daemon=True).start()

    def close(self) -> None:
        """Accepts no more clients. The open channels are not affected."""
        self._is_closed.set()

    def _accept_all(self) -> None:
        with self._server:
            while not self._is_closed.is_set():
                with suppress(OSError):
                    channel = SocketChannel(self._server.accept()[0], self._secret)
                    threading.Thread(
                        target=self._serve, args=(channel,), name="boskage-channel", daemon=True
                    ).start()

    def _serve(self, channel: SocketChannel) -> None:
        try:
            channel.authenticate(deliver_challenge, answer_challenge, timeout=_HANDSHAKE_SECONDS)
        except Exception:  # A stray client is dropped, whatever it sends.
            channel.close()
        else:
            self._handle(channel)
