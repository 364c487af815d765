"""Pooled types that need only a spectrogram, which they share and can make at the file's rate."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from sonoscene.arrays import Array
from sonoscene.features.banded import Banded, prepare, spectrogram
from sonoscene.features.piece import Piece

MIN_FRAMES = 3  # end to end; shorter audio is mirrored to that length
MAX_RATE_RATIO = 2.2  # past which resampling costs less than the longer frames do


@dataclass(frozen=True)
class Spectral(Banded):
    @abstractmethod
    def describe_powers(self, bins: Array, bandwidth: float) -> list[Array]:
        """As `describe`, from (frames, bins), which reach at least to the bandwidth."""

    def describe(self, samples: Array, bandwidth: float) -> list[Array]:
        return self.describe_pieces([Piece(samples, self.sample_rate, bandwidth)], "cpu")[0]

    def describe_pieces(self, pieces: Sequence[Piece], device: str) -> list[list[Array]]:
        return [
            self.describe_powers(piece.shared(powers, *self.framing(piece.rate)), piece.bandwidth)
            for piece in pieces
        ]

    def framing(self, rate: int) -> tuple[int, int, int]:
        """A rate, frame length and hop. Frames of one duration have the same bins at any rate."""
        length, rest = divmod(self.frame_length * rate, self.sample_rate)
        hop, hop_rest = divmod(self.hop_length * rate, self.sample_rate)
        if rest or hop_rest or rate > MAX_RATE_RATIO * self.sample_rate:
            return self.sample_rate, self.frame_length, self.hop_length
        return rate, length, hop


def powers(samples: Array, length: int, hop: int) -> Array:
    return spectrogram(prepare(samples, MIN_FRAMES * length)[0], length, hop)
