"""Users' folders and label files to recordings, locations and folds; and downloads."""

from sonoscene.corpus.folds import with_folds
from sonoscene.corpus.listing import SIMULATED, SIMULATED_NOTE, add_published, build, write
from sonoscene.corpus.recordings import Recording, read_headers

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
