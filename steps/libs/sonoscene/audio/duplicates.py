"""Finding the same audio in two recordings, at any offset, gain, sample rate or codec.

Anchors are the peaks of a recording's envelope, so a copy has the same ones wherever it was cut.
Each gets a signature of 128 bits from the phases around it. Sorting the signatures brings equal
ones together in time that grows about linearly, and the waveforms then confirm each match.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np
import scipy  # its modules load on first use
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from sonoscene.arrays import Array
from sonoscene.audio import layouts
from sonoscene.audio.sources import Source

RATE = 4000
BATCH_SECONDS = 60
ENVELOPE = np.hanning(48).astype(np.float32)
ANCHOR_REACH = 400  # an anchor is the highest peak within this many samples
FRAME = 1024
BINS = 30 + 3 * np.arange(64)  # 120 to 860 Hz, which codecs keep best
BIN_STEP = 5  # a phase is compared with the one this many bins higher
MIN_FLOOR = 1e-4  # of the strongest bin: a digital tone has no noise to recognise
MAX_DIFFERENT_BITS = 24
MAX_NEIGHBOURS = 4  # of the signatures that share a key, each meets only so many
MIN_MATCHES = 2
OFFSET_STEP = 40
EXCERPT, MAX_SHIFT = 2048, 64
MIN_SHARED_SECONDS = 5  # or most of the overlap, where that is shorter
SAME_PHASES, SAME_WAVE = 0.5, 0.9


class Fingerprint(NamedTuple):
    times: Array  # of the anchors, in samples at RATE
    signatures: Array  # (anchors, 4) of uint32


class Overlap(NamedTuple):
    one: int
    other: int
    offset: float  # seconds into `one` at which `other` begins


def read_mono(source: Source, start: int, count: int) -> Array:
    """Samples at RATE, with zeros beyond the ends."""
    first, last = max(start, 0), min(start + count, int(source.seconds * RATE))
    if first >= last:
        return np.zeros(count, np.float32)
    matrix = layouts.mixes("mono", source.layout, source.channels)[""]
    blocks = source.blocks(source.span(first / RATE, last / RATE), matrix.shape[1])
    resampler = soxr.ResampleStream(source.rate, RATE, 1, quality="MQ")
    parts = [resampler.resample_chunk(layouts.mix(matrix, block)[0]) for block in blocks]
    parts.append(resampler.resample_chunk(np.zeros(0, np.float32), last=True))
    wave = np.pad(np.concatenate(parts), (first - start, count))
    return wave[:count]


def find_anchors(wave: Array) -> Array:
    envelope = np.convolve(np.square(np.diff(wave)), ENVELOPE, "same")
    cells = envelope[: len(envelope) // ANCHOR_REACH * ANCHOR_REACH].reshape(-1, ANCHOR_REACH)
    peaks = np.arange(len(cells)) * ANCHOR_REACH + cells.argmax(axis=1)
    peaks = peaks[(peaks >= FRAME // 2) & (peaks < len(envelope) - FRAME // 2)]
    around = sliding_window_view(envelope, 2 * ANCHOR_REACH + 1)[peaks - ANCHOR_REACH]
    return peaks[around.argmax(axis=1) == ANCHOR_REACH]


def fingerprint(source: Source) -> Fingerprint:
    times, signatures = [], []
    length, window = int(source.seconds * RATE), np.hanning(FRAME).astype(np.float32)
    for start in range(0, length + 1, BATCH_SECONDS * RATE):
        count = min(BATCH_SECONDS * RATE, length - start) + FRAME + 1
        wave = read_mono(source, start - FRAME // 2, count)
        firsts = find_anchors(wave) - FRAME // 2
        spectra = scipy.fft.rfft(sliding_window_view(wave, FRAME)[firsts] * window)
        magnitudes = np.abs(spectra)
        noisy = np.median(magnitudes[:, BINS], axis=1) > MIN_FLOOR * magnitudes[:, 2:].max(axis=1)
        turns = spectra[noisy][:, BINS] * spectra[noisy][:, BINS + BIN_STEP].conj()
        bits = np.stack([turns.real > 0, turns.imag > 0], axis=2).reshape(-1, 2 * len(BINS))
        signatures.append(np.ascontiguousarray(np.packbits(bits, axis=1)).view(np.uint32))
        times.append(start + firsts[noisy])
    return Fingerprint(np.concatenate(times), np.concatenate(signatures))


def matching_anchors(signatures: Array, sides: Array) -> Array:
    """Pairs of anchors on different sides, (pairs, 2), that share a quarter and nearly all bits."""
    pairs = []
    for keys in signatures.T:
        order = np.argsort(keys, kind="stable")
        ordered = keys[order]
        for distance in range(1, MAX_NEIGHBOURS + 1):
            equal = np.flatnonzero(ordered[distance:] == ordered[:-distance])
            one, other = order[equal], order[equal + distance]
            different = np.bitwise_count(signatures[one] ^ signatures[other]).sum(axis=1)
            kept = (different <= MAX_DIFFERENT_BITS) & (sides[one] != sides[other])
            pairs.append(np.column_stack([one, other])[kept])
    return np.unique(np.concatenate(pairs), axis=0)


def candidates(prints: Sequence[Fingerprint], sides: Sequence[str]) -> dict[tuple[int, int], Array]:
    """For two recordings, the times in each, (matches, 2), of anchors that agree on an offset."""
    owners = np.repeat(np.arange(len(prints)), [len(own.times) for own in prints])
    times = np.concatenate([own.times for own in prints])
    signatures = np.concatenate([own.signatures for own in prints])
    side_numbers = np.unique(sides, return_inverse=True)[1]
    matches: dict[tuple[int, int], list[Array]] = {}
    for pair in matching_anchors(signatures, side_numbers[owners]):
        matches.setdefault(tuple(owners[pair].tolist()), []).append(times[pair])
    found = {}
    for recordings, listed in matches.items():
        both = np.array(listed)
        offsets = both[:, 0] - both[:, 1]
        [(commonest, _)] = Counter((offsets // OFFSET_STEP).tolist()).most_common(1)
        agreeing = both[np.abs(offsets // OFFSET_STEP - commonest) <= 1]
        if len(agreeing) >= MIN_MATCHES:
            found[recordings] = agreeing
    return found


def same_wave(one: Source, other: Source, times: Array) -> bool:
    """Whether half a second around a time in each is the same, at some small shift."""
    window = np.hanning(EXCERPT)
    first, second = (
        np.fft.rfft(read_mono(source, time - EXCERPT // 2, EXCERPT) * window)[10:900]
        for source, time in zip((one, other), times.tolist())
    )

    def correlation(cross: Array) -> float:
        """The peak of its envelope, which is blind to polarity and to fractions of a sample."""
        lags = np.abs(np.fft.ifft(cross, 2 * EXCERPT, norm="forward"))
        return float(np.roll(lags, MAX_SHIFT)[: 2 * MAX_SHIFT].max())

    cross = first * second.conj()
    # Without magnitudes, two recordings of the same hum or tone do not look alike.
    phases = correlation(cross / (np.abs(cross) + 1e-30)) / len(cross)
    energy = float(np.linalg.norm(first) * np.linalg.norm(second))
    return phases > SAME_PHASES and correlation(cross) > SAME_WAVE * energy


def find_overlaps(
    prints: Sequence[Fingerprint],
    sides: Sequence[str],
    open_recording: Callable[[int], AbstractContextManager[Source]],
) -> Iterator[Overlap]:
    """Pairs of recordings on different sides that share some of their audio."""
    for (one, other), matches in candidates(prints, sides).items():
        offset = int(np.median(matches[:, 0] - matches[:, 1]))
        # A slate tone or a jingle may be the same in recordings that go on differently.
        anchors = prints[one].times
        inside = anchors[(anchors >= offset) & (anchors <= offset + prints[other].times[-1])]
        needed = min(MIN_SHARED_SECONDS * RATE, np.ptp(inside) / 3 if len(inside) else 0)
        if np.ptp(matches[:, 0]) < needed:
            continue
        tried = matches[np.linspace(0, len(matches) - 1, 5).astype(int)]
        with open_recording(one) as first, open_recording(other) as second:
            confirmed = sum(same_wave(first, second, times) for times in tried)
        if confirmed > len(tried) / 2:
            yield Overlap(one, other, offset / RATE)
