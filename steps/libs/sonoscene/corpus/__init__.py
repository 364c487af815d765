"""Users' folders and label files to recordings, locations and folds; and downloads."""

from sonoscene.corpus.listing import (
    SIMULATED,
    SIMULATED_NOTE,
    Recording,
    add_published,
    build,
    read_headers,
    with_folds,
    write,
)

__all__ = [
    "SIMULATED",
    "SIMULATED_NOTE",
    "Recording",
    "add_published",
    "build",
    "read_headers",
    "with_folds",
    "write",
]
