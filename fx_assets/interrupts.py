"""Noticing Ctrl-C. DuckDB turns it into an error of its own, and Dagster into a failed step."""

import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_signals: list[socket.socket] = []


@contextmanager
def watching() -> Iterator[None]:
    """Python writes each signal's number to this socket, whichever handler then deals with it."""
    reader, writer = socket.socketpair()
    with reader, writer:
        reader.setblocking(False)
        writer.setblocking(False)
        before = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        _signals.append(reader)
        try:
            yield
        finally:
            _signals.pop()
            signal.set_wakeup_fd(before)


def happened() -> bool:
    with suppress(BlockingIOError):
        return any(signal.SIGINT in reader.recv(4096, socket.MSG_PEEK) for reader in _signals)
    return False
