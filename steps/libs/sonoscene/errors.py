"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something that the user can mend. The message names the file and the cause."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


@contextmanager
def naming(place: object, *others: type[Exception]) -> Iterator[None]:
    """Put a file or line in front of any InputError, and turn `others` into one."""
    caught: tuple[type[Exception], ...] = (InputError, *others)
    try:
        yield
    except caught as error:
        raise InputError(f"{place}: {error}") from None
