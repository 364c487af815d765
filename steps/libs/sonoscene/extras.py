"""Heavy packages that only some types need. The names are pyproject.toml's extras."""

import shlex
import sys
from importlib.util import find_spec

from sonoscene.errors import InputError

EXTRAS = {
    "torch": ("torch",),
    "pretrained": ("torch", "transformers"),
    "yamnet": ("ai_edge_litert",),
    "librosa": ("librosa",),
}


class MissingExtra(InputError):
    def __init__(self, extra: str, needed_by: str) -> None:
        packages = " ".join(EXTRAS[extra])
        super().__init__(
            f"{needed_by} needs {' and '.join(EXTRAS[extra])}; run: "
            f"{shlex.quote(sys.executable)} -m pip install {packages}"
        )
        self.extra = extra


def require_extra(extra: str, needed_by: str) -> None:
    """Checks without importing, which takes seconds."""
    if not all(find_spec(package) for package in EXTRAS[extra]):
        raise MissingExtra(extra, needed_by)
