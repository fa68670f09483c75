"""Debian's Postgres on a loopback port, with a password that is awkward in a URL."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psycopg

from fx_assets_tests.conftest import free_port
from fx_assets_tests.system.processes import background, wait_for

PASSWORD = "Zebra7@Quill/Mossy?Fjord#Lynxes% 'é:Onyxes"


class Postgres:
    def __init__(self, folder, log, durable):
        self._programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.port, self._log, self._stack = free_port(), log, ExitStack()
        (folder / "password").write_text(PASSWORD)
        self._as_owner = {"cwd": folder}
        if os.geteuid() == 0:
            shutil.chown(folder, "postgres")
            self._as_owner["user"] = "postgres"
        create = [self._programs / "initdb", "-D", "data", "-U", "fx", "-E", "UTF8", "--no-sync"]
        create += ["-A", "scram-sha-256", "--pwfile", "password"]
        subprocess.run(create, check=True, capture_output=True, **self._as_owner)
        self._options = ["-D", "data", "-k", folder, "-h", "127.0.0.1", "-p", self.port]
        self._options += [] if durable else ["-F"]

    def url(self, database="postgres", scheme="postgresql", user="fx"):
        return f"{scheme}://{user}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{database}"

    def start(self):
        command = self._programs / "postgres", *self._options
        server = self._stack.enter_context(background(*command, log=self._log, **self._as_owner))
        self._stack.callback(server.send_signal, signal.SIGINT)
        wait_for(self._accepts, every=0.05)

    def stop(self):
        self._stack.close()

    def _accepts(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True


@contextmanager
def running_postgres(log, durable=False):
    with tempfile.TemporaryDirectory() as folder:
        postgres = Postgres(Path(folder), log, durable)
        try:
            postgres.start()
            yield postgres
        finally:
            postgres.stop()
