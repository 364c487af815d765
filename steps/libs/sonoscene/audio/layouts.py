"""Channel layouts, and the mixing that gives a feature type the channels that it takes."""

import math

import numpy as np

from sonoscene.arrays import Array
from sonoscene.errors import InputError, require
from sonoscene.features.base import Channels

AMBISONIC = ("ambix", "n3d", "fuma")
LAYOUTS = ("mono", "stereo", *AMBISONIC)
MAX_ORDER = 4  # higher orders are accepted and left unread
CHANNEL_COUNTS = {
    "mono": (1,),
    "stereo": (2,),
    "ambix": (4, 9, 16, 25, 36, 49, 64),
    "n3d": (4, 9, 16, 25, 36, 49, 64),
    "fuma": (4, 9, 16),
}
# In ACN order: the FuMa channel that holds each harmonic, and the square of its gain to SN3D.
FUMA_CHANNELS = ["WXYZRSTUVKLMNOPQ".index(letter) for letter in "WYZXVTRSUQOMKLNP"]
FUMA_POWERS = [2, 1, 1, 1, 3 / 4, 3 / 4, 1, 3 / 4, 3 / 4]
FUMA_POWERS += [5 / 8, 5 / 9, 32 / 45, 1, 32 / 45, 5 / 9, 5 / 8]


def resolve_layout(channels: int, stated: str | None, given: str | None) -> str:
    """The layout of audio, from what its file states and what the user gave."""
    require(
        channels != 32,
        "32 channels are a microphone's raw capsules, not Ambisonics; use the converted file",
    )
    require(given in (None, *LAYOUTS), f"unknown layout {given!r}; use {', '.join(LAYOUTS)}")
    require(
        not (stated and given and stated != given),
        f"the file states that it is {stated}, but its layout was given as {given}",
    )
    layout = stated or given or {1: "mono", 2: "stereo"}.get(channels)
    if layout is None:
        raise InputError(advice_on(channels))
    counts = CHANNEL_COUNTS[layout]
    fitting = f"has {channels} channel(s), but {layout} has {' or '.join(map(str, counts))}"
    if channels > counts[0]:
        fitting += "; pick the channels with --channels"
    require(channels in counts, fitting)
    return layout


def advice_on(channels: int) -> str:
    advice = [
        f"has {channels} channels and no stated Ambisonic convention. For separate microphones, "
        "pick one or two with --channels, such as --channels 1,2"
    ]
    if channels in CHANNEL_COUNTS["ambix"]:
        advice.append("For Ambisonics, pass --layout ambix, n3d or fuma")
    if channels == 4:
        advice.append(
            "Raw A-format, straight from the capsules, is not AmbiX: convert it first with the "
            "maker's software"
        )
    advice.append("In a data directory, the lists are reco2channels and reco2layout")
    return ". ".join(advice)


def pressure_channels(layout: str) -> int:
    """How many of the first channels hold sound pressure."""
    return 2 if layout == "stereo" else 1


def to_ambix(layout: str, channels: int) -> Array:
    """The matrix that turns the first `channels` channels, whole orders, into ACN/SN3D."""
    if layout == "fuma":
        gains = np.sqrt(FUMA_POWERS[:channels])
        return gains[:, None] * np.eye(channels)[FUMA_CHANNELS[:channels]]
    orders = np.array([math.isqrt(channel) for channel in range(channels)])
    return np.diag((2 * orders + 1) ** (-0.5 if layout == "n3d" else 0.0))


def mixes(wanted: Channels, layout: str, channels: int) -> dict[str, Array]:
    """Track name -> the matrix that makes the track from the audio's first channels.

    A lone track has the name "". There is none if the audio lacks what is wanted.
    """
    if layout in AMBISONIC:
        most = {"mono": 1, "tracks": 1, "first_order": 4, "ambisonic": (MAX_ORDER + 1) ** 2}
        tracks = {"": to_ambix(layout, min(most[wanted], channels))} if wanted in most else {}
    elif wanted == "tracks" and layout == "stereo":
        tracks = {"left": np.eye(2)[:1], "mean": np.full((1, 2), 0.5), "right": np.eye(2)[1:]}
    elif wanted in ("mono", "tracks"):
        tracks = {"": np.full((1, channels), 1 / channels)}
    else:
        tracks = {"": np.eye(2)} if wanted == layout else {}
    return {name: matrix.astype(np.float32) for name, matrix in tracks.items()}


def mix(matrix: Array, samples: Array) -> Array:
    """Apply one of `mixes` to (channels, samples)."""
    rows, columns = matrix.shape
    first = int(matrix.argmax()) if rows else 0
    ones_in_a_line = np.count_nonzero(matrix.diagonal(first) == 1)
    just_picks = np.count_nonzero(matrix) == ones_in_a_line == rows
    return samples[first : first + rows] if just_picks else matrix @ samples[:columns]
