"""Timing whole processes, and the environments that the peers run in."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

BIN = Path(sys.executable).parent
PEERS = Path(__file__).parent / "peers"
IMPORTS = "import dagster, pandas, pandera.pandas, duckdb"
REQUIREMENTS = {
    "dagster": ["dagster==1.13.27", "pandas", "pyarrow", "duckdb"],
    "dlt": ["dlt[duckdb]==1.31.0", "pandas", "pyarrow"],
    "dlt-postgres": ["dlt[postgres]==1.31.0", "duckdb", "pyarrow"],
    "airflow": ["apache-airflow==3.4.1", "pandas", "pandera", "requests", "duckdb"],
}
# The peer runs our champion, whose file needs the versions that wrote it.
REQUIREMENTS["airflow"] += [
    f"{name}=={version(name)}"
    for name in ("mlflow", "holidays", "numpy", "pandas", "scikit-learn", "scipy", "skops")
]


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float


def peer(name):
    """The bin folder of a peer's own environment, which is made on first use."""
    folder = Path(__file__).parent / ".peers" / name
    if not folder.exists():
        subprocess.run([BIN / "uv", "venv", "-q", folder], check=True)
    install = [BIN / "uv", "pip", "install", "-q", "--compile-bytecode", "-p", folder]
    subprocess.run([*install, *REQUIREMENTS[name]], check=True)
    return folder.absolute() / "bin"


def measure(*command, cwd=None, **env):
    """Wall time and peak memory, through `time`-like accounting in a small parent process."""
    # A child inherits its parent's peak, so the parent must not be this process.
    parent = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "code = subprocess.call(sys.argv[1:], stdout=sys.stderr);"
        "used = resource.getrusage(-1);"
        "print(time.perf_counter() - start, used.ru_maxrss / 1024, used.ru_utime + used.ru_stime);"
        "sys.exit(code)"
    )
    with tempfile.TemporaryFile() as log:
        done = subprocess.run(
            [sys.executable, "-c", parent, *map(str, command)],
            cwd=cwd,
            env=os.environ | {name: str(text) for name, text in env.items()},
            stdout=subprocess.PIPE,
            stderr=log,
        )
        log.seek(max(0, log.tell() - 3000))
        assert done.returncode == 0, log.read().decode()
    return Cost(*map(float, done.stdout.split()))


def ours(line, **env):
    return measure(BIN / "fx-assets", *line.split(), **env)


def imports():
    """The time that any program on this stack needs before it can start."""
    return statistics.median(measure(sys.executable, "-c", IMPORTS).seconds for _ in range(5))


def timed(work, repeats=1):
    """The median time of some work in this process."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def report(what, seconds, *remarks):
    print(f"{what:58} {seconds:8.3f} s  {'; '.join(remarks)}", flush=True)


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def interleaved(work, rounds):
    """The median cost of each piece of work. They take turns, so that noise hits all alike."""
    costs = [[do() for do in work] for _ in range(rounds)]
    return [sorted(own)[rounds // 2] for own in zip(*costs, strict=True)]


def forget_settings():
    for name in [name for name in os.environ if name.startswith(("FX_", "DAGSTER_", "MLFLOW_T"))]:
        del os.environ[name]
