"""The level of each band, from 0 Hz up, and how it moves.

`texture` is deaf to colour, and so carries over between microphones. This type hears it, which
tells apart the steady sounds of rooms and vehicles. The classifier learns how far to trust each.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from sonoscene.arrays import Array
from sonoscene.errors import require
from sonoscene.features.banded import TINY, Measures, counts, flatten
from sonoscene.features.modulation import (
    MAX_GAP_HELP,
    changes,
    check_max_gap,
    emphasis,
    even_weights,
    merge_bands,
    raised,
    ripple_motion,
    time_mean,
)
from sonoscene.features.spectral import Spectral

FLOOR = 1e-9  # of the first tier's mean power
CONTRAST_FLOOR, LOUDNESS_EXPONENT = 0.03, 0.15
MOTION_FLOOR = 1e-4
REGION_BANDS = 12
ACTIVITY_BANDS = 3  # that are judged together
ACTIVITY_SECONDS = (0.08, 0.32, 1.28)
FADE_SHARE = 0.04  # of a piece, at each end


@dataclass(frozen=True)
class Bands(Spectral):
    percentiles: Annotated[str, "the percentiles of each band's level"]
    num_octaves: Annotated[int, "octaves of modulation, down from half the frame rate"]
    num_scales: Annotated[int, "widths of spectral detail: 1, 2, 4, ... bands"]
    max_gap: Annotated[int, MAX_GAP_HELP] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        counts("percentiles", self.percentiles, 100)
        check_max_gap(self.max_gap)
        require(2 <= self.num_octaves <= 12, "--num-octaves must be from 2 to 12")
        require(1 <= self.num_scales <= 8, "--num-scales must be from 1 to 8")
        require(
            all(span.bands == 6 or span.bands % REGION_BANDS == 0 for span in self.spans),
            f"--num-bands must be 6 or multiples of {REGION_BANDS}",
        )

    @cached_property
    def tiers(self) -> dict[str, int]:
        vectors = self.describe(np.zeros((1, 1)), np.inf)
        return {f"levels from {span}": len(vector) for span, vector in zip(self.spans, vectors)}

    @property
    def activity_columns(self) -> list[int]:
        return (np.cumsum([width + 1 for width in self.tiers.values()]) - 1).tolist()

    def describe_powers(self, bins: Array, bandwidth: float) -> list[Array]:
        return [flatten(measures) for measures in self.measure(bins, bandwidth)]

    def measure(self, bins: Array, bandwidth: float) -> list[Measures]:
        """The named statistics of each tier that the bandwidth fills."""
        spectrum, tiers = time_mean(bins), []
        reference = offset = None
        for span in self.spans_within(bandwidth):
            own = span.bins(self.sample_rate, self.frame_length)
            filters = span.filters(self.sample_rate, self.frame_length)[own]
            mel = span.band_powers(bins, self.sample_rate, self.frame_length)
            reference = reference or mel.mean() + TINY
            mel = mel / reference + FLOOR
            levels = np.log(mel)
            offset = levels.mean() if offset is None else offset
            ranks = np.array(counts("percentiles", self.percentiles)) * (len(mel) - 1) // 100
            activity = self.activity(mel, spectrum[own, None] * filters)
            percentiles = np.sort(levels, axis=0)[ranks] - offset
            tiers.append({"percentiles": percentiles, **self.motion(mel), "activity": activity})
        return tiers

    def motion(self, mel: Array) -> Measures:
        """Modulation of pairs of bands, and across bands. `mel` is power, (frames, bands)."""
        regions = max(mel.shape[1] // REGION_BANDS, 1)
        octaves, gap, scales = self.num_octaves, self.max_gap, self.num_scales
        pairs = np.log(merge_bands(mel, mel.shape[1] // 2))
        swings = [time_mean(np.abs(change)) for change in changes(pairs, octaves, gap)]
        contrast = np.log(mel / time_mean(mel) + CONTRAST_FLOOR)
        evenly = even_weights(len(mel))
        ripples = ripple_motion(changes(contrast, octaves, gap), evenly, scales, regions)
        # Every other frame is enough for the loud moments, against each band's usual level.
        relative = mel[::2] / np.exp(time_mean(np.log(mel)))
        loudness, weights = (
            raised(relative / relative.mean(), LOUDNESS_EXPONENT),
            emphasis(relative),
        )
        loud = ripple_motion(changes(loudness, octaves - 1, gap), weights, scales, regions)
        return {
            "swings": np.log(np.array(swings[1:]) + MOTION_FLOOR),
            "ripples": np.log(ripples + MOTION_FLOOR),
            "loud ripples": np.log(loud + MOTION_FLOOR),
        }

    def activity(self, mel: Array, spectra: Array) -> Array:
        """The log of how much more any band varies than a steady noise of its spectrum would.

        Over a time T, the power of such a noise has a relative variance of 1 / (bandwidth * T).
        Hums and tones vary less still. `spectra` is each band's mean spectrum, (bins, bands).
        """
        groups, fade = mel.shape[1] // ACTIVITY_BANDS, int(FADE_SHARE * len(mel))
        powers = merge_bands(mel[fade : len(mel) - fade], groups).astype(float)
        spectra = merge_bands(spectra, groups).astype(float) + 1e-30
        bins = spectra.sum(axis=0) ** 2 / np.square(spectra).sum(axis=0)
        bandwidths, excess = bins * self.sample_rate / self.frame_length, [0.0]
        for seconds in ACTIVITY_SECONDS:
            size = max(round(seconds * self.sample_rate / self.hop_length), 1)
            if (count := len(powers) // size) >= 4:
                means = powers[: count * size].reshape(count, size, groups).mean(axis=1)
                ratios = means.var(axis=0) / means.mean(axis=0) ** 2 * bandwidths * seconds
                by_chance = 3 * np.sqrt(2 / count)
                excess.append(np.log(ratios.max() + TINY) - by_chance)
        return np.array(max(excess))


TYPE = Bands
