"""Serving a web UI as a child process that ends with us."""

import errno
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import Popen, TimeoutExpired
from typing import NamedTuple

from fx_assets.errors import FxError, UsageError

HOST = "127.0.0.1"
GRACE_SECONDS = 20
STOPPED = "The server stopped by itself; its last words are above."

Process = Popen[bytes]


def require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        taken = "is already in use" if error.errno == errno.EADDRINUSE else "cannot be opened"
        raise UsageError(f"Port {port} {taken}: choose another with --port.") from None


class Backend(NamedTuple):
    """A process that the UI needs. It is ready once its socket is there."""

    module: Sequence[str]
    socket: Path


def serve(
    module: Sequence[str],
    port: int,
    env: Mapping[str, str],
    announce: Callable[[str], None],
    cwd: Path,
    backend: Backend | None = None,
) -> None:
    """Run `python -m module` until Ctrl-C or SIGTERM, then stop it and all of its children."""
    started: list[Process] = []

    def start(*arguments: str) -> Process:
        command, variables = [sys.executable, "-m", *arguments], {**os.environ, **env}
        started.append(Popen(command, env=variables, cwd=cwd, stdout=sys.stderr, process_group=0))
        return started[-1]

    def start_backend(wanted: Backend) -> Process:
        wanted.socket.unlink(missing_ok=True)
        _wait_until(wanted.socket.exists, process := start(*wanted.module))
        return process

    # A handler also undoes the ignored SIGINT that a shell gives to a command started with `&`.
    for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signum, signal.default_int_handler)
    ui = None
    try:
        behind = backend and start_backend(backend)
        ui = start(*module, "--host", HOST, "--port", str(port))
        _wait_until(lambda: _answers(port), ui)
        announce(f"http://{HOST}:{port}")
        while ui.poll() is None:
            if backend and behind and behind.poll() is not None:
                behind = start_backend(backend)
            time.sleep(1)
        raise FxError(STOPPED)
    except KeyboardInterrupt:
        if ui:
            ui.send_signal(signal.SIGINT)
            with suppress(TimeoutExpired, KeyboardInterrupt):
                ui.wait(GRACE_SECONDS)
    finally:
        for process in started:
            # macOS raises the second for a group that has only zombies left.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def _wait_until(is_ready: Callable[[], bool], process: Process) -> None:
    while not is_ready():
        if process.poll() is not None:
            raise FxError(STOPPED)
        time.sleep(0.05)


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
