"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something that the user can mend. The message names the file and the cause."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
