"""Files and pipes to samples, with their channel layout, time stamp and recorder."""

from sonoscene.audio.files import open_entry, open_file
from sonoscene.audio.folders import find_audio
from sonoscene.audio.sources import ArraySource, Source

__all__ = ["ArraySource", "Source", "find_audio", "open_entry", "open_file"]
