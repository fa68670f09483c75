"""One bounded GET: timeouts, a size limit, and jittered retries of passing faults."""

import math
import os
import random
import re
import ssl
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar
from urllib.parse import parse_qsl, urlsplit

import requests
import urllib3

from fx_assets import urls
from fx_assets.errors import SourceError, plain

T = TypeVar("T")

SETTINGS = {"The ECB": "FX_ECB_URL", "Frankfurter": "FX_FRANKFURTER_URL"}
ATTEMPTS = 4
# The largest real reply, the ECB's zip, is under 1 MB.
REPLY_LIMIT = 16 * 2**20
# A reply that trickles in gets this many timeouts in all.
TIMEOUTS_PER_REPLY = 3
# Frankfurter asks for 30 seconds. A longer wait is left to the next catch-up.
LONGEST_WAIT = 120
PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504, *range(520, 531)}
PROXY_LOGIN = (
    "was not reached: the proxy wants a login (HTTP 407); "
    "check the user and password in HTTPS_PROXY or HTTP_PROXY"
)
BAD_PROXY = "was not reached: the proxy in HTTPS_PROXY or HTTP_PROXY"
BAD_BUNDLE = (
    "was not reached: the certificate bundle in REQUESTS_CA_BUNDLE or CURL_CA_BUNDLE "
    "is missing, unreadable or not in PEM format"
)


class Fault(Exception):
    """One attempt failed. The text never has the URL, which may hold a secret."""

    def __init__(self, what: str, *, passing: bool = True, wait: float = 0) -> None:
        super().__init__(what)
        self.passing, self.wait = passing, wait


@dataclass(frozen=True)
class Client:
    retry_seconds: float
    timeout_seconds: float
    # An impatient client stops trying after one timeout's time, for another source to step in.
    patient: bool = True

    def get(self, name: str, url: str, params: Mapping[str, str], parse: Callable[[bytes], T]) -> T:
        """The parsed reply. `parse` raises Fault for a body that is damaged."""
        deadline = time.monotonic() + (math.inf if self.patient else self.timeout_seconds)
        for attempt in range(1, ATTEMPTS + 1):
            try:
                return parse(self._download(url, params))
            except Fault as caught:
                fault = caught
            backoff = self.retry_seconds * 2 ** (attempt - 1)
            wait = max(fault.wait, backoff) + random.uniform(0, backoff / 2)
            too_long = fault.wait > LONGEST_WAIT or time.monotonic() + wait > deadline
            if not fault.passing or too_long or attempt == ATTEMPTS:
                break
            time.sleep(wait)
        tries = f" ({attempt} tries)" if attempt > 1 else ""
        # Raised outside any handler, so that no library error that quotes the URL is attached.
        raise SourceError(f"{name} at {urls.shown_host(url, SETTINGS[name])} {fault}{tries}.")

    def _download(self, url: str, params: Mapping[str, str]) -> bytes:
        headers = {"User-Agent": f"fx-assets/{version('fx-assets')}", "Cache-Control": "no-cache"}
        # Connecting is given less time, so that a machine without a network finds out soon.
        timeout = (min(3.05, self.timeout_seconds), self.timeout_seconds)
        try:
            with requests.get(url, params, headers=headers, timeout=timeout, stream=True) as reply:
                if reply.status_code != 200:
                    raise self._refusal(reply, url)
                asked = dict(parse_qsl(urlsplit(reply.url).query))
                if reply.history and not params.items() <= asked.items():
                    raise Fault("redirected to an address without our query", passing=False)
                return self._body(reply)
        except requests.TooManyRedirects:
            raise Fault("redirects in a loop", passing=False) from None
        except requests.exceptions.SSLError as error:
            raise _tls_fault(error) from None
        except requests.exceptions.ProxyError as error:
            raise self._proxy_fault(error) from None
        except requests.exceptions.InvalidProxyURL:
            raise Fault(f"{BAD_PROXY} is not a valid address", passing=False) from None
        except (requests.Timeout, urllib3.exceptions.TimeoutError):
            raise Fault("timed out") from None
        except requests.ConnectionError:
            raise Fault("is unreachable") from None
        except (requests.RequestException, urllib3.exceptions.HTTPError):
            raise Fault("sent a reply that was cut off or garbled") from None
        except OSError:
            # The only error that requests raises without wrapping it is for a missing bundle.
            raise Fault(BAD_BUNDLE, passing=False) from None

    def _proxy_fault(self, error: Exception) -> Fault:
        # The status of a refused tunnel is only to be had from the error's text.
        if refused := re.search(r"Tunnel connection failed: (\d+)", str(error)):
            if (status := int(refused[1])) == 407:
                return Fault(PROXY_LOGIN, passing=False)
            return Fault(f"{BAD_PROXY} answered HTTP {status}", passing=status in PASSING_STATUSES)
        if "timed out" in str(error):
            return Fault(f"{BAD_PROXY} timed out")
        return Fault(f"{BAD_PROXY} is unreachable")

    def _body(self, reply: requests.Response) -> bytes:
        timeouts = TIMEOUTS_PER_REPLY if self.patient else 1
        deadline = time.monotonic() + timeouts * self.timeout_seconds
        body = bytearray()
        while piece := reply.raw.read1(2**16, decode_content=True):
            body += piece
            if len(body) > REPLY_LIMIT:
                raise Fault(f"sent more than the limit of {REPLY_LIMIT >> 20} MB", passing=False)
            if time.monotonic() > deadline:
                raise Fault("timed out")
        return bytes(body)

    def _refusal(self, reply: requests.Response, url: str) -> Fault:
        if reply.status_code == 407:
            return Fault(PROXY_LOGIN, passing=False)
        what = f"answered HTTP {reply.status_code}"
        if reply.status_code == 422:
            said = self._body(reply).decode(errors="replace").partition('"message":')[2]
            what += ": " + plain(urls.without_parts_of(url, said).strip('"} \n'), 120)
        try:
            wait = urllib3.Retry().parse_retry_after(reply.headers.get("Retry-After", "0"))
        except urllib3.exceptions.InvalidHeader:
            wait = 0
        if wait > LONGEST_WAIT:
            what += f" and asks us to wait {wait:.0f} seconds"
        return Fault(what, passing=reply.status_code in PASSING_STATUSES, wait=wait)


def _tls_fault(error: Exception) -> Fault:
    if bundle := os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE"):
        try:
            ssl.create_default_context(cafile=None if Path(bundle).is_dir() else bundle)
        except OSError:
            return Fault(BAD_BUNDLE, passing=False)
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return Fault(
            "has a certificate that is not trusted; behind a proxy that inspects TLS, "
            "set REQUESTS_CA_BUNDLE to a file with its certificate",
            passing=False,
        )
    return Fault("failed the TLS handshake", passing=False)
