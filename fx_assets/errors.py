"""Failures that a user can act on. Each reads as one sentence and carries its exit code."""


class FxError(Exception):
    """A gate or a check failed, or there is no such rate or model."""

    exit_code = 1


class UsageError(FxError):
    """A wrong argument or setting."""

    exit_code = 2


class SourceError(FxError):
    """The source is unreachable, unusable or late."""

    exit_code = 3
