"""Finding the audio files in a folder."""

import os
from pathlib import Path

from sonoscene.audio.clips import is_clip

SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".amb", ".aif", ".aifc", ".aiff", ".au", ".caf"),
    *(".flac", ".mp3", ".oga", ".ogg", ".opus"),
    *(".3gp", ".aac", ".m4a", ".mka", ".mkv", ".mov", ".mp4", ".webm", ".wma", ".wv"),
    # Recorders' own formats are audio too, so they are refused by name and not passed over.
    *(".w4v", ".wac"),
}


def find_audio(folder: Path) -> list[Path]:
    """The audio files in and below a folder, sorted. Hidden files and our clips are left out."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=raise_error, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and Path(parent, name).resolve() not in seen
        )
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in SUFFIXES and not is_clip(path))


def raise_error(error: OSError) -> None:
    raise error
