"""The URI of a model that a user brings. Any part of a URL may be a secret, so none is quoted."""

import re
from pathlib import Path

from fx_assets import urls
from fx_assets.errors import UsageError

_IN_MLFLOW = re.compile(r"(runs|models):/[\w. -]+(@[\w-]+)?(/[\w./ -]*)?")
_HAS_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+:/", re.IGNORECASE)
# In Azure's URIs, what stands before the @ is the container.
_AZURE_CONTAINER = re.compile(r"^(wasbs|abfss)://[a-z0-9-]+@")


def locate(uri: str) -> str:
    """The URI as it means the same in any folder. One with a login or a query is refused."""
    if may_hold_a_secret(uri):
        if re.search("[@?#;]", _AZURE_CONTAINER.sub("", uri)):
            raise UsageError(
                "The model's URI is neither a folder nor a plain URL. It may hold no password or "
                "token: give those in the environment variables that its storage reads."
            )
        return uri
    return uri if _IN_MLFLOW.fullmatch(uri) else str(Path(uri).expanduser().resolve())


def may_hold_a_secret(uri: str) -> bool:
    """All but a folder and a name in MLflow's own store."""
    if _IN_MLFLOW.fullmatch(uri):
        return False
    if _HAS_SCHEME.match(uri):
        return True
    return urls.may_be_one(uri) and not Path(uri).expanduser().is_dir()


def shown(uri: str) -> str:
    return "the given URL" if may_hold_a_secret(uri) else uri
