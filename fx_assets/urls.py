"""URLs, which may hold secrets. A slip of the hand can move a password into any part of one."""

import re
import socket
from collections.abc import Set
from urllib.parse import unquote, urlsplit

from fx_assets.errors import UsageError

_HOST = r"(?:\[[\w:.%]+\]|[\w.%-]*)(?::\d{1,5})?"
_URL = re.compile(
    r"(?P<scheme>[\w+-]+)://(?:(?P<login>[^@/?#]*)@)?"
    rf"(?P<hosts>{_HOST}(?:,{_HOST})*)(?P<path>/[^@?#]*)?(?:\?[^@]*)?"
)
_ADDRESS = re.compile(r"(?:\d{1,3}(?:\.\d{1,3}){3}|\[[\d:]+\]|localhost)(?::\d{1,5})?")
# A server may cut a long name short, so a word of this length is hidden even if it is only a part.
_TELLING_LENGTH = 8


def parse(url: str) -> re.Match[str] | None:
    """Its scheme, login, hosts and path. None if a character is where it does not belong."""
    return _URL.fullmatch(url)


def may_be_one(text: str) -> bool:
    """Whether a value that was meant for something else had better not be quoted."""
    return bool(re.search(r"://|:/|@|[?&;]\w+=", text))


def shown_host(url: str, setting: str) -> str:
    """A numeric address, which cannot be a secret. A name is replaced by that of the setting."""
    found = parse(url)
    is_numeric = found and _ADDRESS.fullmatch(found["hosts"])
    return found["hosts"] if found and is_numeric else f"the host in {setting}"


def without_parts_of(url: str, text: str, harmless: Set[str] = frozenset()) -> str:
    """Someone else's message, without any word that it may have taken from the URL."""
    written = f"{url} {unquote(url)}".lower()
    words = set(re.findall(r"\w+", written)) - harmless

    def hide(found: re.Match[str]) -> str:
        word = found[0].lower()
        is_a_part = len(word) >= _TELLING_LENGTH and word in written and word not in harmless
        return "..." if word in words or is_a_part else found[0]

    return re.sub(r"\w+", hide, text)


def require_host(url: str, setting: str) -> None:
    """For a library that prints the host. One that has an address is no password."""
    try:
        socket.getaddrinfo(urlsplit(url).hostname, None)
    except (OSError, ValueError):
        raise UsageError(f"{setting}: its host is not known.") from None
