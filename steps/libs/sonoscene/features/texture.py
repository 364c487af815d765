"""The spectrum of a piece of mono audio, and how it moves: from clicks to the rhythm of waves.

Every tier gets the same measures of its own frequencies. Only the spectrum refers to another
tier: levels are relative to the first one, which removes the gain.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated

import numpy as np
import scipy  # its modules load on first use

from sonoscene.arrays import Array
from sonoscene.errors import require
from sonoscene.features.banded import (
    MAX_FRAME,
    TINY,
    Banded,
    Measures,
    Span,
    counts,
    flatten,
    power,
    prepare,
    spectrogram,
)
from sonoscene.features.dsp import dct_matrix, fast_size, htk_points
from sonoscene.features.modulation import (
    MAX_GAP_HELP,
    changes,
    check_max_gap,
    emphasis,
    impulsiveness,
    merge_bands,
    modulation_spectrum,
    moving_mean,
    periodicity,
    raised,
    ripple_magnitudes,
    ripple_motion,
    sum_to,
    time_mean,
)

MOTION_FLOOR = 1e-4  # of compressed envelopes, far below what noise gives
FAST_OCTAVES = (0, 2)  # of modulation, whose own comings and goings are measured


@dataclass(frozen=True)
class Texture(Banded):
    region_bands: Annotated[int, "bands that are summarised together"]
    floor: Annotated[float, "powers are floored at this share of the first tier's mean"]
    contrast_floor: Annotated[float, "a band's contrast is floored at this share of its own mean"]
    loudness_exponent: Annotated[float, "turns power into loudness"]
    percentiles: Annotated[str, "the percentiles of each band's contrast"]
    num_octaves: Annotated[int, "octaves of modulation, down from half the frame rate"]
    num_scales: Annotated[int, "widths of spectral detail: 1, 2, 4, ... bands"]
    fine_hop_length: Annotated[int, "samples in a step of the fine envelopes, which show clicks"]
    roughness_rates: Annotated[str, "modulation rates of the fine envelopes, in Hz, evenly in log"]
    line_frame_length: Annotated[int, "samples in the longer frames that show spectral lines"]
    line_bins: Annotated[int, "a line is measured against this many bins around it"]
    line_frames: Annotated[int, "a passing line lasts this many of the longer frames"]
    max_gap: Annotated[int, MAX_GAP_HELP] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.region_bands > 0
            and all(span.bands % (4 * self.regions(span)) == 0 for span in self.spans),
            "--num-bands must divide into regions of --region-bands, and those into quarters",
        )
        require(
            all(1e-12 <= x <= 1 for x in (self.floor, self.contrast_floor, self.loudness_exponent)),
            "--floor, --contrast-floor and --loudness-exponent must be from 1e-12 to 1",
        )
        counts("percentiles", self.percentiles, 100)
        check_max_gap(self.max_gap)
        require(4 <= self.num_octaves <= 12, "--num-octaves must be from 4 to 12")
        require(1 <= self.num_scales <= 8, "--num-scales must be from 1 to 8")
        require(
            self.sample_rate / 8000 <= self.fine_hop_length <= self.hop_length,
            "--fine-hop-length must be from 1/8 ms to --hop-length",
        )
        rates = counts("roughness-rates", self.roughness_rates)
        require(len(rates) > 1 and min(np.diff(rates)) > 0, "--roughness-rates must rise")
        require(
            2 * self.frame_length <= self.line_frame_length <= 2 * MAX_FRAME,
            f"--line-frame-length must be from twice --frame-length to {2 * MAX_FRAME}",
        )
        require(
            0 < self.line_bins <= 1000 and 0 < self.line_frames <= 1000,
            "--line-bins and --line-frames must be from 1 to 1000",
        )

    @cached_property
    def tiers(self) -> dict[str, int]:
        # Widths follow from many options, and describing one sample is the sure way to learn them.
        vectors = self.describe(np.zeros((1, 1)), np.inf)
        return {f"sound from {span}": len(vector) for span, vector in zip(self.spans, vectors)}

    def regions(self, span: Span) -> int:
        return max(span.bands // self.region_bands, 1)

    def describe(self, samples: Array, bandwidth: float) -> list[Array]:
        return [flatten(measures) for measures in self.measure(samples, bandwidth)]

    def measure(self, samples: Array, bandwidth: float) -> list[Measures]:
        """The named statistics of each tier that the bandwidth fills."""
        signal = prepare(samples, 2 * self.line_frame_length)[0]
        short = spectrogram(signal, self.frame_length, self.hop_length)
        long = spectrogram(signal, self.line_frame_length, self.line_frame_length // 2)
        long_hz = np.fft.rfftfreq(self.line_frame_length, 1 / self.sample_rate)
        steps = len(signal) // self.fine_hop_length
        padding = fast_size(steps + 1) * self.fine_hop_length - len(signal)
        cosines = scipy.fft.dct(np.pad(signal, (0, padding), mode="symmetric"), norm="ortho")
        # The fine envelopes lose half a frame at each end, where the cut itself is a click.
        edge = self.frame_length // self.fine_hop_length // 2

        tiers, reference = [], None
        for span in self.spans_within(bandwidth):
            mel = span.band_powers(short, self.sample_rate, self.frame_length)
            reference = reference or mel.mean() + TINY
            fine = self.fine_envelopes(cosines, span)[edge : steps - edge] * self.frame_length
            bins = long[
                :, long_hz.searchsorted(span.low, "right") : long_hz.searchsorted(span.high)
            ]
            mel, fine, bins = (part / reference + self.floor for part in (mel, fine, bins))
            regions = self.regions(span)
            tiers.append(
                self.levels(mel, regions)
                | self.motion(mel, regions)
                | self.grain(fine)
                | self.lines(bins, regions)
            )
        return tiers

    def contrast(self, mel: Array) -> Array:
        """Log power about each band's own mean, which a microphone's colouring does not change."""
        return np.log(mel / time_mean(mel) + self.contrast_floor)

    def levels(self, mel: Array, regions: int) -> Measures:
        """What the order of the frames does not affect. `mel` is power, (frames, bands)."""
        log_mel, total = np.log(mel), np.log(mel.sum(axis=1))
        weights = emphasis(mel)
        spectra = np.stack([np.log(time_mean(mel)), weights @ log_mel, time_mean(log_mel)])
        ranks = np.array(counts("percentiles", self.percentiles)) * (len(mel) - 1) // 100
        # The share of the time within 1, 2, 4 and 8 nepers of the loudest frame.
        near_peak = np.clip(2 ** np.arange(4)[:, None] + 0.5 + total - total.max(), 0, 1)
        return {
            "spectrum": merge_bands(spectra, 4 * regions),
            "percentiles": merge_bands(np.sort(self.contrast(mel), axis=0)[ranks], 2 * regions),
            "duty": np.append(near_peak.mean(axis=1), np.log(weights @ weights * len(mel))),
        }

    def motion(self, mel: Array, regions: int) -> Measures:
        """Modulation at the frame rate and below. `mel` is power, (frames, bands)."""
        frame_rate, octaves = self.sample_rate / self.hop_length, self.num_octaves
        rates = frame_rate / 3 / 2 ** np.arange(octaves + 1)
        lags = 2 ** np.arange(2, octaves + 2)
        # Against each band's usual level, neither colouring nor a steady drone hides an event.
        mel = mel / np.exp(time_mean(np.log(mel)))
        weights, scales, gap = emphasis(mel), self.num_scales, self.max_gap
        loudness = raised(mel / mel.mean(), self.loudness_exponent)
        of_loudness = ripple_motion(changes(loudness, octaves, gap), weights, scales, regions)
        steady, loud, fast = [], [], []
        contrasts = changes(self.contrast(mel), octaves, gap)
        for octave, motion in enumerate(ripple_magnitudes(contrasts, scales)):
            steady.append(time_mean(motion))
            loud.append(sum_to(weights, len(motion)) @ motion)
            if octave in FAST_OCTAVES:
                by_scale = merge_bands(motion, scales * regions).reshape(-1, scales, regions)
                rows = np.arange(len(mel)) * len(motion) // len(mel)
                fast.append(by_scale[rows, ::2].reshape(len(mel), -1))
        of_contrast, of_loud_contrast = merge_bands(
            np.reshape([steady, loud], (2, octaves, scales, -1)), regions
        )
        # As in second-order scattering: how the fast motion itself comes and goes.
        motion = np.hstack(fast) + MOTION_FLOOR
        swells = changes(motion / time_mean(motion), octaves + 1, 2 * gap)
        gusts = [time_mean(np.abs(swell)) for swell in swells]
        cepstra = np.log(mel) @ dct_matrix(mel.shape[1], 4 * regions) / mel.shape[1]
        by_band = modulation_spectrum(loudness / time_mean(loudness), frame_rate, rates)
        by_band += MOTION_FLOOR**2
        broad = merge_bands(loudness, regions)
        onsets = np.maximum(np.diff(broad, axis=0), 0)
        return {
            "ripples": np.log(of_contrast + MOTION_FLOOR),
            "loud ripples": np.log(np.array([of_loud_contrast, of_loudness]) + MOTION_FLOOR),
            "gusts": np.log(np.array(gusts[3::2]) + MOTION_FLOOR),
            "cepstral": np.log(
                modulation_spectrum(cepstra, frame_rate, rates[:-1]) + MOTION_FLOOR**2
            ),
            "rates": np.log(merge_bands(by_band / by_band.sum(axis=0), 4 * regions)),
            "rhythm": np.stack([periodicity(onsets, lags), periodicity(broad, lags)]),
        }

    def fine_envelopes(self, cosines: Array, span: Span) -> Array:
        """Hilbert power envelopes of two bands per region, (steps, bands), from a signal's DCT.

        A band's own few coefficients are inverted, which is fast and lets nothing else leak in.
        """
        steps, bands = len(cosines) // self.fine_hop_length, 2 * self.regions(span)
        envelopes = []
        for inside, slopes in cosine_bands(span, bands, len(cosines), self.sample_rate):
            band = cosines[inside] * slopes
            per_step = len(band) // (2 * steps) + 1
            powers = power(scipy.fft.rfft(band, 2 * per_step * steps, norm="ortho")[:-1])
            envelopes.append(sum(powers[phase::per_step] for phase in range(per_step)))
        return np.array(envelopes).T

    def grain(self, fine: Array) -> Measures:
        """Modulation too fast for frames: drops, crackle, engines. `fine` is (steps, bands)."""
        envelopes = raised(fine, self.loudness_exponent)
        envelopes /= time_mean(envelopes)
        rates = np.array(counts("roughness-rates", self.roughness_rates))
        spectrum = modulation_spectrum(envelopes, self.sample_rate / self.fine_hop_length, rates)
        roughness = np.log(spectrum + MOTION_FLOOR**2)
        steps = list(changes(envelopes, self.num_octaves, 4 * self.max_gap))[::2]
        return {
            "roughness": roughness - roughness.mean(axis=0),
            "clicks": np.array([impulsiveness(step) for step in steps]),
        }

    def lines(self, bins: Array, regions: int) -> Measures:
        """How far steady, loud and passing tones stand out, by octave. `bins` is (frames, bins)."""
        log_power = np.log(bins)
        relief = log_power - moving_mean(log_power.T, self.line_bins).T
        strength = np.stack(
            [
                time_mean(relief) ** 2,
                (emphasis(bins) @ relief) ** 2,
                time_mean(moving_mean(relief, self.line_frames) ** 2),
            ]
        )
        octaves = np.split(strength, bins.shape[1] >> np.arange(2 * regions - 2, 0, -1), 1)
        return {
            "lines": np.log(
                [part.sum(axis=1) / max(part.shape[1], 1) + MOTION_FLOOR for part in octaves]
            )
        }


@lru_cache(maxsize=8)
def cosine_bands(span: Span, bands: int, length: int, rate: int) -> list[tuple[slice, Array]]:
    """Mel triangles on a DCT of this length: where each one lies, and its weights there."""
    corners, found = htk_points(bands + 2, span.low, span.high) * 2 * length / rate, []
    for three in np.lib.stride_tricks.sliding_window_view(corners, 3):
        first, last = int(three[0]), int(three[2])
        slopes = np.interp(np.arange(first, last), three, [0, 1, 0])
        found.append((slice(first, last), slopes.astype(np.float32)))
    return found


TYPE = Texture
