"""Health values for the tests of pure rules."""

from datetime import UTC, date, datetime

from fx_assets.providers import ECB
from fx_assets.rates.findings import Finding
from fx_assets.rates.kinds.ecb import EcbHealth

NOW = datetime(2024, 3, 22, 15, 15, tzinfo=UTC)


def health(stored=(), held=(), waiting=(), due=date(2024, 3, 22), **others):
    fields = {
        "provider": ECB,
        "now": NOW,
        "due": due,
        "until": None,
        "skipped": set(),
        "stored": {day for day in stored if ECB.is_open(day)},
        "unconfirmed": set(),
        "waiting": {day for day in waiting if ECB.is_open(day)},
        "findings": [Finding(day, "plausible", "jump", "JPY", "1", "", "ecb") for day in held],
        "retries": {},
        "absent_currencies": (),
        "drift": None,
        "drift_is_current": False,
    }
    return EcbHealth(**fields | others)
