"""Messages to people, through Apprise."""

import logging
import re
from typing import TYPE_CHECKING, Any

from fx_assets.errors import UsageError

if TYPE_CHECKING:
    from apprise import NotifyBase

TIMEOUT_SECONDS = 15
CUT_SHORT = "...\nSee `fx-assets status`."
# Some services wrap the title in markup, and count it as part of the body.
MARKUP_CHARACTERS = 20
# A URL may have commas and spaces, so as in Apprise they part URLs only where the next one begins.
_SEPARATOR = re.compile(r"(?:\s*[,;]\s*|\s+)(?=[A-Za-z0-9]+://)")
# Apprise would take a next URL whose start is mistyped or missing for a part of this one.
_RUN_TOGETHER = re.compile(r"[\s,;]\w+:/|^[^?]*[\s,;][\w.:-]+/")


def _services(urls: str) -> list["NotifyBase"]:
    # This import waits until now, because finding its plugins takes a good part of a day's load.
    from apprise import Apprise

    # Apprise logs the URLs that it cannot use, tokens and all.
    logging.getLogger("apprise").disabled = True
    services = []
    for number, url in enumerate(_SEPARATOR.split(urls.strip()), 1):
        if not url or url.endswith((",", ";")):
            raise UsageError("FX_NOTIFY_URLS has a comma too many, or a URL too few.")
        if _RUN_TOGETHER.search(url):
            raise UsageError(f"FX_NOTIFY_URLS: what follows URL number {number} lacks its '://'.")
        service: Any = Apprise.instantiate(url) if "://" in url else None
        if not service:
            raise UsageError(f"FX_NOTIFY_URLS: Apprise does not understand URL number {number}.")
        services.append(service)
    return services


def validate(urls: str) -> None:
    if urls:
        _services(urls)


def send(urls: str, title: str, body: str, *, urgent: bool) -> bool:
    """Whether at least one of the URLs took the message. Each gets as much of it as it allows."""
    from apprise import Apprise

    kind, taken = "failure" if urgent else "info", 0
    for service in _services(urls):
        room = service.body_maxlen - len(title) - MARKUP_CHARACTERS
        fits = len(body) <= room or service.overflow_mode == "split"
        text = body if fits else body[: max(room - len(CUT_SHORT), 0)] + CUT_SHORT
        result = Apprise(service).notify(text, title, kind, "text", timeout=TIMEOUT_SECONDS)
        taken += result.success_count
    return taken > 0
