"""Serving a web UI as a child process that ends with us."""

import errno
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from fx_assets.errors import FxError, UsageError

HOST = "127.0.0.1"
GRACE_SECONDS = 20


def require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        taken = "is already in use" if error.errno == errno.EADDRINUSE else "cannot be opened"
        raise UsageError(f"Port {port} {taken}: choose another with --port.") from None


def serve(
    module: Sequence[str],
    port: int,
    env: Mapping[str, str],
    announce: Callable[[str], None],
    cwd: Path,
) -> None:
    """Run `python -m module` until Ctrl-C or SIGTERM, then stop it and all of its children."""
    # A handler also undoes the ignored SIGINT that a shell gives to a command started with `&`.
    for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signum, signal.default_int_handler)
    command = [sys.executable, "-m", *module, "--host", HOST, "--port", str(port)]
    child = subprocess.Popen(
        command, env={**os.environ, **env}, cwd=cwd, stdout=sys.stderr, process_group=0
    )
    try:
        while child.poll() is None and not _answers(port):
            time.sleep(0.1)
        if child.poll() is None:
            announce(f"http://{HOST}:{port}")
        child.wait()
        raise FxError("The server stopped by itself; its last words are above.")
    except KeyboardInterrupt:
        child.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            child.wait(GRACE_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
