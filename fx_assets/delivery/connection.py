"""One transaction in Postgres, with every wait limited and every failure a sentence."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from fx_assets import urls
from fx_assets.errors import DeliveryError

Connection = psycopg.Connection[tuple[Any, ...]]
# The longest real statement, the first copy of a table, takes seconds.
STATEMENT_SECONDS = 600
# A lock, or a network that has gone silent, is given this many times the timeout for connecting.
PATIENCE = 3
LONGEST_CAUSE = 300


@contextmanager
def transaction(url: str, timeout: float, *, writes: bool) -> Iterator[Connection]:
    """A writer sees each change that was committed before its locks; a reader sees one moment."""
    seconds = math.ceil(timeout)
    defaults: dict[str, Any] = {
        "application_name": "fx-assets",
        "connect_timeout": seconds,
        "keepalives_idle": seconds,
        "keepalives_interval": seconds,
        "tcp_user_timeout": PATIENCE * seconds * 1000,
    }
    options: dict[str, Any] = defaults | _options(url) | {"client_encoding": "utf8"}
    con = None
    try:
        # Nothing is prepared or set beyond the transaction, so that a pooler may stand between.
        with psycopg.connect(prepare_threshold=None, **options) as con:
            mode = "READ COMMITTED" if writes else "REPEATABLE READ, READ ONLY"
            con.execute(
                f"""SET TRANSACTION ISOLATION LEVEL {mode};
                SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC;
                SET LOCAL extra_float_digits = 3; SET LOCAL jit = off;
                SET LOCAL lock_timeout = '{PATIENCE * seconds}s';
                SET LOCAL statement_timeout = '{STATEMENT_SECONDS}s';
                SET LOCAL idle_in_transaction_session_timeout = '{STATEMENT_SECONDS}s'"""
            )
            yield con
        return
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0]
    except UnicodeError:
        if con:
            raise
        cause = "its host's name is not valid"
    if not con:
        # Until Postgres has accepted the URL, any part of it may be a misplaced password.
        keywords = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
        cause = urls.without_parts_of(url, cause.rpartition("failed: ")[2], keywords)
    # Raised out here, so that no stack trace leads to the library's error and its connection.
    raise DeliveryError(" ".join(cause.split())[:LONGEST_CAUSE].rstrip(".") + ".")


def _options(url: str) -> dict[str, Any]:
    # The library's own message quotes the part that it cannot read, which may be the password.
    with suppress(psycopg.Error, ValueError):
        return conninfo_to_dict(url)
    raise DeliveryError(
        "FX_PUBLISH_URL has an unknown option, or a character such as % or a space that must be "
        "percent-encoded."
    )
