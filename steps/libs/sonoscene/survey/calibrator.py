"""Recognising a calibrator's recording among a site's files."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import scipy  # its modules load on first use

from sonoscene.arrays import Array
from sonoscene.audio import layouts
from sonoscene.audio.sources import Source
from sonoscene.errors import InputError
from sonoscene.features.base import Channels
from sonoscene.features.dsp import periodic_window
from sonoscene.progress import in_threads
from sonoscene.survey.levels import decibels
from sonoscene.survey.takes import Take

CALIBRATOR_HZ = (1000, 250)
FREQUENCY_TOLERANCE = 0.02
MAX_SECONDS = 600
PROBE_SECONDS, PROBES = 0.5, 21
TONE_HZ = 12  # on each side of a tone, which holds the window's skirts
STEADY_DB = 0.3
MIN_PURITY_DB = 30
SURE_PURITY_DB = 50  # no tone in the open air is this clean
SEALED_DB = 6  # the coupler makes all else quieter than the site by at least this
MAX_FILES = 3  # in a row
NAMED = re.compile(r"(?<![a-z])(cal|calib[a-z]*|kalib[a-z]*)(?![a-z])", re.IGNORECASE)


class Tone(NamedTuple):
    hz: float
    level: float  # unweighted, in dB re a full-scale sine
    purity: float  # dB above all that is not the tone or a harmonic
    share: float = 1  # of the file that it fills


def probe(source: Source, place: float) -> Array:
    """Some samples of the loudest channel, this far into the audio."""
    size = min(round(PROBE_SECONDS * source.rate), source.length)
    start = round(place * (source.length - size))
    wanted: Channels = "stereo" if source.layout == "stereo" else "mono"
    matrix = layouts.mixes(wanted, source.layout, source.channels)[""]
    samples = layouts.mix(matrix, source.read(range(start, start + size), matrix.shape[1]))
    loudest = samples[samples.std(axis=1).argmax()]
    return loudest - loudest.mean()


def tone_at(source: Source, place: float) -> Tone | None:
    """A pure tone of a calibrator's pitch."""
    size = len(samples := probe(source, place))
    window = periodic_window("hann", size)
    powers = np.abs(scipy.fft.rfft(samples * window)).astype(float) ** 2
    hz = np.fft.rfftfreq(size, 1 / source.rate)
    pitch = float(hz[powers.argmax()])
    if all(abs(pitch / usual - 1) > FREQUENCY_TOLERANCE for usual in CALIBRATOR_HZ):
        return None
    harmonic = np.round(hz / pitch)
    near = np.abs(hz - harmonic * pitch) <= TONE_HZ + harmonic
    tone, rest = powers[near & (harmonic == 1)].sum(), powers[~near].sum()
    purity = 10 * np.log10(tone / (rest + 1e-30))
    level = float(decibels(2 * tone / size / (window @ window)))
    return Tone(pitch, level, purity) if purity >= MIN_PURITY_DB else None


def steady_tone(take: Take) -> Tone | None:
    """A tone that fills at least a fifth of a short file."""
    if not 2 * PROBE_SECONDS <= take.source.seconds <= MAX_SECONDS:
        return None
    places = np.linspace(0, 1, PROBES)
    try:
        with take.open() as source:
            if not any(tone_at(source, place) for place in places[2::4]):
                return None
            probed = [tone_at(source, place) for place in places]
    except InputError:  # the survey will meet the damage, and say so
        return None
    tones = sorted(filter(None, probed), key=lambda tone: tone.level)
    typical = tones[len(tones) // 2]
    share = sum(abs(tone.level - typical.level) <= STEADY_DB for tone in tones) / PROBES
    return typical._replace(share=share) if share >= 1 / 5 else None


def background_level(take: Take) -> float:
    try:
        with take.open() as source:
            return float(decibels(min(probe(source, place).var() for place in (0.2, 0.5, 0.8))))
    except InputError:
        return -np.inf


def find_calibrators(
    takes: Sequence[Take], workers: int
) -> tuple[dict[Take, Tone], dict[Take, Tone]]:
    """Of takes in their order: the calibrator's, and those with a tone that may be the site's.

    A site can have a tone of the same pitch, but then the site is still to be heard under it.
    """
    probed = in_threads(steady_tone, takes, workers, "looking for calibrators")
    tones = {take: tone for take, tone in zip(takes, probed) if tone}
    if len(tones) == len(takes):
        return {}, {}
    runs = [list(run) for _, run in groupby(takes, tones.__contains__)]
    calibrators = {}
    for number, run in enumerate(runs):
        for take in filter(tones.__contains__, run):
            tone = tones[take]
            neighbours = [r[-1] for r in runs[:number][-1:]] + [
                r[0] for r in runs[number + 1 :][:1]
            ]
            site = min(map(background_level, neighbours))
            sealed = tone.share >= 1 / 2 and tone.level - tone.purity <= site - SEALED_DB
            likely = len(run) <= MAX_FILES and (sealed or tone.purity >= SURE_PURITY_DB)
            if likely or NAMED.search(take.path.stem):
                calibrators[take] = tone
    return calibrators, {take: tone for take, tone in tones.items() if take not in calibrators}
