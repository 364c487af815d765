"""Recognising a calibrator's recording among a site's files."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import scipy.fft

from sonoscene.audio import layouts
from sonoscene.audio.sources import Source
from sonoscene.errors import InputError
from sonoscene.features.dsp import periodic_window
from sonoscene.survey.levels import decibels
from sonoscene.survey.takes import Take

CALIBRATOR_HZ = (1000, 250)
FREQUENCY_TOLERANCE = 0.02
MAX_SECONDS = 600
PROBE_SECONDS, PROBES = 0.5, 21
TONE_HZ = 12  # on each side of a tone, which holds the window's skirts
STEADY_DB = 0.3
MIN_PURITY_DB = 30  # the coupler shuts the site out
SURE_PURITY_DB = 50  # no tone in the open air is this clean
MAX_FILES = 3  # in a row
NAMED = re.compile(r"(?<![a-z])(cal|calib[a-z]*|kalib[a-z]*)(?![a-z])", re.IGNORECASE)


class Tone(NamedTuple):
    hz: float
    level: float  # unweighted, in dB re a full-scale sine
    purity: float  # dB above all that is not the tone or a harmonic


def tone_at(source: Source, share: float) -> Tone | None:
    """A pure tone of a calibrator's pitch in the loudest channel, this far into the audio."""
    size = min(round(PROBE_SECONDS * source.rate), source.length)
    start = round(share * (source.length - size))
    matrix = layouts.mixes(
        "stereo" if source.layout == "stereo" else "mono", source.layout, source.channels
    )[""]
    samples = layouts.mix(matrix, source.read(range(start, start + size), matrix.shape[1]))
    loudest = samples[samples.std(axis=1).argmax()]
    window = periodic_window("hann", size)
    powers = np.abs(scipy.fft.rfft((loudest - loudest.mean()) * window)).astype(float) ** 2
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
    """A tone that fills half of a short file, or a fifth of one that is named as a calibration."""
    named = NAMED.search(take.path.stem)
    if not 2 * PROBE_SECONDS <= take.source.seconds <= MAX_SECONDS:
        return None
    try:
        with take.open() as source:
            if not named and not tone_at(source, 0.5):
                return None
            probed = [tone_at(source, share) for share in np.linspace(0, 1, PROBES)]
    except InputError:  # the survey will meet the damage, and say so
        return None
    tones = sorted(filter(None, probed), key=lambda tone: tone.level)
    typical = tones[len(tones) // 2] if tones else None
    steady = [tone for tone in tones if typical and abs(tone.level - typical.level) <= STEADY_DB]
    return typical if len(steady) >= PROBES / (5 if named else 2) else None


def find_calibrators(takes: Sequence[Take]) -> tuple[dict[Take, Tone], dict[Take, Tone]]:
    """Of takes in their order: the calibrator's, and those with a tone that may be the site's.

    A site can have a tone of the same pitch, so more is asked of a file in the midst of a survey.
    """
    tones = {take: tone for take in takes if (tone := steady_tone(take))}
    if len(tones) == len(takes):
        return {}, {}
    calibrators = {}
    for has_tone, group in groupby(takes, tones.__contains__):
        run = list(group)
        at_an_end = run[0] is takes[0] or run[-1] is takes[-1]
        for take in run if has_tone else ():
            likely = len(run) <= MAX_FILES and (at_an_end or tones[take].purity >= SURE_PURITY_DB)
            if likely or NAMED.search(take.path.stem):
                calibrators[take] = tones[take]
    return calibrators, {take: tone for take, tone in tones.items() if take not in calibrators}
