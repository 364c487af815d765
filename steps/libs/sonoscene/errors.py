"""The one error that users are meant to see."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

FAULTS_SHOWN = 10


class InputError(ValueError):
    """Something that the user can fix. The message names the file and the cause."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_none(faults: Sequence[str]) -> None:
    """Name several faults at once, so that the user need not meet them one by one."""
    shown = list(faults[:FAULTS_SHOWN])
    if len(faults) > FAULTS_SHOWN:
        shown.append(f"and {len(faults) - FAULTS_SHOWN} more")
    require(not faults, "\n  ".join(shown))


@contextmanager
def error_context(place: object, *others: type[Exception]) -> Iterator[None]:
    """Put a file or line in front of any InputError, and turn `others` into one."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise
    except others as error:
        raise InputError(f"{place}: {error}") from None
