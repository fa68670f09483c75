"""How long work says how far it has come. cli/progress.py draws it."""

from typing import Protocol


class Show(Protocol):
    def __call__(self, doing: str, share: float | None = None) -> None:
        """Name the present step and, if it is known, the share of all the work that is done."""


def unshown(doing: str, share: float | None = None) -> None:
    """For callers that show no progress."""
