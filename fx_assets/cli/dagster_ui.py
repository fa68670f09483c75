"""Serving Dagster's UI and daemon for a home."""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from fx_assets.cli import server
from fx_assets.cli.output import say
from fx_assets.model_rules import BUILTIN, NO_MODEL
from fx_assets.settings import Settings

LOCATION = "fx_assets.definitions"
QUIET = ("--log-level", "warning")


def serve(settings: Settings, port: int) -> None:
    """`dagster dev` would put a proxy before the code server, which is a third of its idle cost."""
    from fx_assets.defs import instance

    dagster_home = instance.prepare(settings.home)
    env = {
        "FX_HOME": str(settings.home),
        "FX_SOURCE": settings.source,
        "DAGSTER_HOME": str(dagster_home),
        **({"MLFLOW_TRACKING_URI": settings.mlflow_uri} if settings.mlflow_uri else {}),
        # `dagster dev` warns that `dg dev` supersedes it, which is nothing a user can act on.
        "PYTHONWARNINGS": "ignore:Function `dev_command`",
    }
    if settings.definitions or settings.model not in (BUILTIN, NO_MODEL):
        # The servers work in another folder, and must find the user's code where the commands do.
        entries = [*os.environ.get("PYTHONPATH", "").split(os.pathsep), "."]
        env["PYTHONPATH"] = os.pathsep.join(str(Path(entry).absolute()) for entry in entries)
    with TemporaryDirectory() as folder:
        socket, workspace = Path(folder, "code"), Path(folder, "workspace.yaml")
        location = {"grpc_server": {"socket": str(socket), "location_name": LOCATION}}
        workspace.write_text(json.dumps({"load_from": [location]}))
        code = "--module-name", LOCATION, "--location-name", LOCATION, "--socket", str(socket)
        server.serve(
            ["dagster", "dev", "--workspace", str(workspace), *QUIET],
            port,
            env,
            lambda url: say(f"Dagster is serving on {url} (Ctrl-C stops it)"),
            cwd=dagster_home,
            backend=server.Backend(["dagster", "api", "grpc", *code, *QUIET], socket),
        )
