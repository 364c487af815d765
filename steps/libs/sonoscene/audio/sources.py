"""Audio that can be read a block at a time, wherever it comes from."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from sonoscene.arrays import Array
from sonoscene.audio import layouts
from sonoscene.audio.metadata import Metadata
from sonoscene.errors import InputError, error_context, require
from sonoscene.text import parse_ranges

SAMPLE_RATES = range(4000, 768_001)
MAX_CHANNELS = 64
MAX_SECONDS = 14 * 24 * 3600
MAX_SAMPLE = 1e8
MAX_OVERSHOOT = 0.5  # seconds past the end that a segment may go, as in Kaldi
BLOCK_SAMPLES = 2**16

ChannelNumbers = Sequence[int]  # counted from 1, as recorders count their tracks


class Source(ABC):
    """Audio as floats with a full scale of 1."""

    name: str
    rate: int
    channels: int
    length: int  # in samples
    layout: str  # set by `with_layout`
    metadata = Metadata()
    lossy = False

    @property
    def seconds(self) -> float:
        return self.length / self.rate

    def validate(self) -> None:
        require(self.length > 0, "holds no samples")
        require(self.rate in SAMPLE_RATES, f"its rate, {self.rate} Hz, is outside 4 to 768 kHz")
        require(self.channels <= MAX_CHANNELS, f"has more than {MAX_CHANNELS} channels")
        require(self.seconds <= MAX_SECONDS, "is longer than the limit of 14 days")

    def stated_layout(self) -> str | None:
        """The Ambisonic convention that audio of more than two channels declares, if any."""
        return None

    def span(self, start: float = 0, end: float | None = None) -> range:
        """The samples between two times in seconds."""
        end = self.seconds if end is None else end
        require(
            end <= self.seconds + MAX_OVERSHOOT and start < self.seconds,
            f"{self.name}: the segment {start:g}-{end:g} s is past its end at {self.seconds:.3f} s",
        )
        first = min(round(start * self.rate), self.length - 1)
        last = max(round(end * self.rate), first + 1)
        return range(first, min(last, self.length))

    def spans_of(self, size: int, first: int = 0) -> Iterator[range]:
        """From `first` to the end. The last takes in a remainder of under half the size."""
        count = max(int((self.length - first) / size + 0.5), 1)
        starts = range(first, self.length, size)[:count]
        return map(range, starts, [*starts[1:], self.length])

    @abstractmethod
    def decode(self, start: int, count: int, channels: int) -> Array:
        """Up to `count` samples of the first `channels` channels."""

    def read(self, span: range, channels: int) -> Array:
        """The first `channels` channels, (channels, samples), in float32."""
        with error_context(self.name, OSError):
            samples = self.decode(span.start, len(span), channels)
            end = (span.start + samples.shape[1]) / self.rate
            require(samples.shape[1] == len(span), f"is truncated or damaged at {end:.2f} s")
        return samples

    def blocks(self, span: range, channels: int) -> Iterator[Array]:
        for start in range(0, len(span), BLOCK_SAMPLES):
            yield self.read(span[start : start + BLOCK_SAMPLES], channels)

    def require_finite(self, samples: Array, start: int) -> Array:
        if samples.size and not (samples.min() >= -MAX_SAMPLE and samples.max() <= MAX_SAMPLE):
            first_bad = (abs(samples) <= MAX_SAMPLE).all(axis=0).argmin()
            seconds = (start + first_bad) / self.rate
            raise InputError(f"has a NaN, infinite or absurdly large sample at {seconds:.3f} s")
        return samples


class ArraySource(Source):
    """Samples in memory: (samples,) or (samples, channels), as soundfile gives them."""

    def __init__(self, samples: Array, rate: int, name: str = "the array") -> None:
        self.name, self.rate, samples = name, int(rate), np.asarray(samples)
        with error_context(self.name):
            require(samples.ndim in (1, 2), "must be (samples,) or (samples, channels)")
            require(samples.dtype.kind == "f", "must hold floats with a full scale of 1")
            self.samples = np.atleast_2d(samples.T)
            self.channels, self.length = self.samples.shape
            require(self.channels <= MAX_CHANNELS, "must be (samples, channels): transpose it")
            self.validate()

    def decode(self, start: int, count: int, channels: int) -> Array:
        samples = self.require_finite(self.samples[:channels, start : start + count], start)
        return np.ascontiguousarray(samples, np.float32)


class Selection(Source):
    """Some channels of one source, or of several that were recorded side by side."""

    def __init__(self, sources: Sequence[Source], picked: ChannelNumbers | None = None) -> None:
        first = sources[0]
        self.name, self.rate = first.name, first.rate
        self.length = min(source.length for source in sources)
        self.sources, self.metadata, self.lossy = sources, first.metadata, first.lossy
        available = sum(source.channels for source in sources)
        self.rows = [number - 1 for number in picked or range(1, available + 1)]
        self.channels = len(self.rows)
        require(
            max(self.rows) < available,
            f"has {available} channel(s), so --channels cannot pick channel {max(self.rows) + 1}",
        )

    def stated_layout(self) -> str | None:
        """A convention holds for the first channels in their order, and not for a choice."""
        leading = self.rows == list(range(self.channels))
        return self.sources[0].stated_layout() if leading else None

    def decode(self, start: int, count: int, channels: int) -> Array:
        tracks = [source.decode(start, count, source.channels) for source in self.sources]
        shortest = min(track.shape[1] for track in tracks)
        return np.vstack([track[:, :shortest] for track in tracks])[self.rows[:channels]]


class Excerpt(Source):
    """A stretch of a source."""

    def __init__(self, source: Source, span: range) -> None:
        self.name, self.rate, self.layout = source.name, source.rate, source.layout
        self.channels, self.length = source.channels, len(span)
        self.source, self.first = source, span.start

    def decode(self, start: int, count: int, channels: int) -> Array:
        return self.source.decode(self.first + start, count, channels)


def with_layout(
    sources: Sequence[Source],
    layout: str | None = None,
    channels: ChannelNumbers | None = None,
    strict: bool = True,
) -> Source:
    """The chosen channels of simultaneous tracks, as one source of a known layout.

    Unless `strict`, an Ambisonic `layout` does not apply to mono and stereo.
    """
    with error_context(sources[0].name):
        source = sources[0]
        if channels is not None or len(sources) > 1:
            source = Selection(sources, None if channels is None else validate_channels(channels))
        if not strict and layout in layouts.AMBISONIC and source.channels <= 2:
            layout = None
        stated = source.stated_layout() if source.channels > 2 else None
        source.layout = layouts.resolve_layout(source.channels, stated, layout)
    return source


def validate_channels(given: ChannelNumbers | int | str) -> ChannelNumbers:
    if isinstance(given, str):
        return parse_channels(given)
    channels = np.ravel(given).tolist()
    require(
        channels and all(number in range(1, MAX_CHANNELS + 1) for number in channels),
        f"channels are counted from 1 to {MAX_CHANNELS}",
    )
    require(len(set(channels)) == len(channels), "a channel is picked twice")
    return list(map(int, channels))


def parse_channels(text: str) -> ChannelNumbers:
    """Channels such as 1,2 or 3-6."""
    return validate_channels(parse_ranges(text, "channels such as 1,2 or 3-6", MAX_CHANNELS + 1))
