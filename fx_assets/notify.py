"""Messages to people, through Apprise."""

import logging
from typing import TYPE_CHECKING

from fx_assets.errors import UsageError

if TYPE_CHECKING:
    from apprise import Apprise

TIMEOUT_SECONDS = 15


def _apprise(urls: str) -> "Apprise":
    # Imported late: finding its plugins takes a good part of a day's load.
    from apprise import Apprise

    # Apprise logs the URLs that it cannot use, tokens and all.
    logging.getLogger("apprise").disabled = True
    notifier = Apprise()
    if not notifier.add(urls) or not len(notifier):
        raise UsageError("FX_NOTIFY_URLS has a URL that Apprise does not understand.")
    return notifier


def validate(urls: str) -> None:
    if urls:
        _apprise(urls)


def send(urls: str, title: str, body: str, *, urgent: bool) -> bool:
    """Whether at least one of the URLs took the message."""
    kind = "failure" if urgent else "info"
    result = _apprise(urls).notify(body, title, kind, "text", timeout=TIMEOUT_SECONDS)
    return result.success_count > 0
