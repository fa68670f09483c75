"""Running the product as its users do: in processes of its own."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from fx_assets_tests.conftest import free_port

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]


def run(line, code=0, **env):
    command = [BIN / "fx-assets", *line.split()]
    result = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    assert result.returncode == code, result.stderr
    assert "Traceback" not in result.stderr
    return result


def wait_for(condition, seconds=180, every=0.3):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s in vain"
        time.sleep(every)
    return result


@contextmanager
def background(*command, log, **options):
    """A process in a session of its own, all of which is gone afterwards."""
    with log.open("a") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        for pid in session_of(process):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.wait()


def session_of(process):
    listed = subprocess.run(["ps", "-s", str(process.pid), "-o", "pid=,stat="], capture_output=True)
    return [
        int(pid) for pid, state in map(bytes.split, listed.stdout.splitlines()) if b"Z" not in state
    ]


class Ui:
    """Dagster's web server, through the GraphQL API that its pages use."""

    def __init__(self, port, process):
        self.url, self.process = f"http://127.0.0.1:{port}", process

    def ask(self, query, **variables):
        body = {"query": query, "variables": variables}
        reply = requests.post(f"{self.url}/graphql", json=body, timeout=120).json()
        assert "errors" not in reply, reply
        (answer,) = reply["data"].values()
        return answer

    def is_up(self):
        assert self.process.poll() is None, "The server has stopped"
        with suppress(requests.ConnectionError):
            return self.ask("{ assetNodes { id } }")

    def runs(self, job=None):
        """Oldest first."""
        query = (
            "{ runsOrError { ... on Runs { results { id jobName status tags { key value } } } } }"
        )
        runs = [run for run in self.ask(query)["results"] if job in (None, run["jobName"])]
        return [run | {"tags": {t["key"]: t["value"] for t in run["tags"]}} for run in runs[::-1]]

    def partitions(self):
        """How many partitions of fx_rates are green, failed and in progress."""
        stats = self.ask("""{ assetNodeOrError(assetKey: {path: ["fx_rates"]}) { ... on AssetNode {
            partitionStats { numMaterialized numFailed numMaterializing } } } }""")
        return tuple(stats["partitionStats"].values())

    def backfill(self, days):
        assets = [{"path": [name]} for name in ("raw_rates", "validated_rates", "fx_rates")]
        launched = self.ask(
            """mutation($p: LaunchBackfillParams!) {
                launchPartitionBackfill(backfillParams: $p) { __typename } }""",
            p={"assetSelection": assets, "partitionNames": list(map(str, days))},
        )
        assert launched == {"__typename": "LaunchBackfillSuccess"}

    def ticks(self, sensor):
        selector = f"""{{repositoryName: "__repository__", sensorName: "{sensor}",
            repositoryLocationName: "fx_assets.definitions"}}"""
        return self.ask(f"""{{ sensorOrError(sensorSelector: {selector}) {{ ... on Sensor {{
            sensorState {{ ticks {{ status skipReason }} }} }} }} }}""")["sensorState"]["ticks"]

    def wait_until_idle(self, sensor):
        """Until the sensor has twice in a row found nothing to do."""
        seen = len(self.ticks(sensor))

        def idle():
            ticks = self.ticks(sensor)
            new = [tick for tick in ticks[: len(ticks) - seen] if tick["status"] != "STARTED"][:2]
            assert all(tick["status"] != "FAILURE" for tick in ticks)
            return len(new) == 2 and all(
                "Waiting" not in (t["skipReason"] or "Waiting") for t in new
            )

        wait_for(idle)


@contextmanager
def serving(log, command=(BIN / "fx-assets", "dev"), **options):
    port = free_port()
    with background(*command, "--port", port, log=log, **options) as process:
        wait_for((ui := Ui(port, process)).is_up)
        yield ui
