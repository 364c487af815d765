"""What a feature type is.

A feature type is a frozen dataclass whose fields are the options of its conf file. It is either
`Framed` (a row per short frame) or `Pooled` (a row per several seconds).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal, NamedTuple

from sonoscene.arrays import Array, Rows, blocks
from sonoscene.errors import require
from sonoscene.features.piece import Piece
from sonoscene.registry import Configurable, Kind

# mono: W, or the mean of the channels. tracks: the same, and left and right of stereo as well.
# stereo: left and right. first_order: W, Y, Z, X. ambisonic: up to fourth order, ACN/SN3D.
Channels = Literal["mono", "tracks", "stereo", "first_order", "ambisonic"]


class Framing(NamedTuple):
    """Frame i starts at sample i * hop - pad. There are `pad` zeros beyond each end."""

    length: int
    hop: int
    pad: int
    margin: int = 0  # further samples that `analyse` gets before the first frame and after the last
    batch: int = 128  # the most frames that `analyse` gets at once


class FilterBank(NamedTuple):
    """Frequency responses, for a report to draw."""

    title: str
    axis: str  # the name of the frequency axis
    responses: list[tuple[Array, Array]]  # of each filter: frequencies in Hz, and magnitudes
    note: str = ""
    nominal: Sequence[tuple[float, float]] = ()  # each one's centre and bandwidth, to compare


@dataclass(frozen=True)
class Feature(Configurable, ABC):
    sample_rate: Annotated[int, "the audio is resampled to this rate, in Hz"]

    kind: ClassVar[Kind] = "feature type"
    channels: ClassVar[Channels] = "mono"

    def __post_init__(self) -> None:
        require(4000 <= self.sample_rate <= 384_000, "--sample-rate must be 4000 to 384000")

    @property
    @abstractmethod
    def dim(self) -> int:
        """The number of columns."""

    @property
    def long_tailed_columns(self) -> list[int]:
        """The columns whose outliers a classifier may need to compress."""
        return []

    @property
    def weights_digest(self) -> str | None:
        """A digest of any pretrained weights, which a model records so as to refuse others."""
        return None

    def filter_bank(self) -> FilterBank | None:
        return None


@dataclass(frozen=True)
class Framed(Feature):
    def __post_init__(self) -> None:
        super().__post_init__()
        length, hop = self.framing[:2]
        require(
            16 <= length <= 16384 and length / 64 <= hop <= length,
            "frames must be 16 to 16384 samples long, and hops 1/64 of a frame to a whole one",
        )

    @property
    @abstractmethod
    def framing(self) -> Framing: ...

    @abstractmethod
    def analyse(self, samples: Array) -> Array:
        """Turn (channels, samples) into a row for each whole frame."""

    def finish(self, rows: Rows) -> Iterator[Array]:
        """Turn all that `analyse` gave for one utterance into features, block by block."""
        return blocks(rows, 4096)


@dataclass(frozen=True)
class Pooled(Feature):
    """Statistics of a piece of audio, in tiers that ask more and more of the recording.

    Each tier's first column is 1 if the recording has what the tier needs (bandwidth, channels).
    Otherwise this tier and all later ones are zeros. No tier depends on what a later one needs.
    """

    piece_seconds: Annotated[float, "longer utterances give a row per piece of this length"]
    judge_content: Annotated[
        bool, "fill tiers by the bandwidth and channels that the sound has, not by its format"
    ] = field(default=False, kw_only=True)

    @property
    @abstractmethod
    def tiers(self) -> dict[str, int]:
        """What each tier adds, in words for the user, and its width without the flag column."""

    @property
    def dim(self) -> int:
        return sum(self.tiers.values()) + len(self.tiers)

    @property
    def activity_columns(self) -> list[int]:
        """Columns that are 0 for a plain noise, hum or tone, and grow as a sound varies."""
        return []

    @abstractmethod
    def describe(self, samples: Array, bandwidth: float) -> list[Array]:
        """Return a vector for each of the first tiers: as many as the recording can fill.

        `samples` is (channels, samples) without digital silence, and has at least one sample.
        `bandwidth` is half of the rate that it was made at. A recording that lacks this type's
        channels does not come here.
        """

    def batch_size(self, device: str) -> int:
        """How many pieces `describe_pieces` is best given at once."""
        return 1

    def describe_pieces(self, pieces: Sequence[Piece], device: str) -> list[list[Array]]:
        """`describe` of each. A type may override this to share work, or to use the device."""
        return [self.describe(one.at(self.sample_rate).copy(), one.bandwidth) for one in pieces]
