"""The connection between a barrier task and the driver, since Spark has none while a task runs."""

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
_SEAL_BYTES = 32


class Line:
    """Both ends prove that they hold the job's secret, and seal every message with it."""

    def __init__(self, connected: socket.socket, secret: bytes) -> None:
        connected.settimeout(None)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._socket, self._secret = connected, secret
        self._connection = Connection(connected.dup().detach())
        self._sending = threading.Lock()

    @classmethod
    def dial(cls, address: tuple[str, int], secret: bytes, timeout: float) -> "Line":
        line = cls(socket.create_connection(address, timeout), secret)
        line.shake_hands(answer_challenge, deliver_challenge, seconds=timeout)
        return line

    def shake_hands(self, *steps: Callable[[Connection, bytes], None], seconds: float) -> None:
        watchdog = threading.Timer(seconds, self.close)
        watchdog.daemon = True
        watchdog.start()
        try:
            for step in steps:
                step(self._connection, self._secret)
        finally:
            watchdog.cancel()

    def send(self, message: object) -> None:
        data = cloudpickle.dumps(message)
        with self._sending:
            self._connection.send_bytes(self._seal(data) + data)

    def receive(self) -> object:
        sealed = self._connection.recv_bytes()
        seal, data = sealed[:_SEAL_BYTES], sealed[_SEAL_BYTES:]
        if not hmac.compare_digest(seal, self._seal(data)):
            raise AuthenticationError("a message was changed on its way")
        return loads(data)

    def close(self) -> None:
        """It also wakes a thread that is receiving."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _seal(self, data: bytes) -> bytes:
        return hmac.digest(self._secret, data, "sha256")


class Switchboard:
    """Listens on a free port, and gives each caller that holds the secret to `attend`, on its own thread."""

    def __init__(self, host: str, secret: bytes, attend: Callable[[Line], None]) -> None:
        family = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0][0]
        self._server = socket.create_server((host, 0), family=family, backlog=socket.SOMAXCONN)
        self._server.settimeout(0.2)
        self.port: int = self._server.getsockname()[1]
        self._secret, self._attend = secret, attend
        self._is_closed = threading.Event()
        threading.Thread(target=self._accept, name="boskage-switchboard", daemon=True).start()

    def close(self) -> None:
        """Takes no more calls."""
        self._is_closed.set()

    def _accept(self) -> None:
        with self._server:
            while not self._is_closed.is_set():
                with suppress(OSError):
                    line = Line(self._server.accept()[0], self._secret)
                    threading.Thread(
                        target=self._admit, args=(line,), name="boskage-line", daemon=True
                    ).start()

    def _admit(self, line: Line) -> None:
        try:
            line.shake_hands(deliver_challenge, answer_challenge, seconds=_HANDSHAKE_SECONDS)
        except Exception:  # Whatever a stray caller says, it is only dropped.
            line.close()
        else:
            self._attend(line)
