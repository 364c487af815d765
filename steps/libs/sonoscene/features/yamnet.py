"""Statistics of the embedding of YAMNet, Google's small AudioSet classifier. It needs no torch."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Annotated, Any, ClassVar

import numpy as np

from sonoscene.arrays import Array
from sonoscene.errors import require
from sonoscene.features import dsp
from sonoscene.features.banded import TINY, check_piece, prepare
from sonoscene.features.base import Pooled
from sonoscene.fetching import RemoteFile, find_weights
from sonoscene.forking import fork_safe_lock

WEIGHTS = RemoteFile(
    "https://raw.githubusercontent.com/google-coral/coralmicro/"
    "c9f665b0a8b973d35cb9d383b3e92e9f14b4dd72/models/yamnet_spectra_in.tflite",
    4_047_424,
    "0a266465c46718f3fcc4137366be82882a8c93bfcc4f0278581a11d11dddcdf9",
    "sha256",
)
TIER_TOPS = {8000: 3600, 16_000: 7500}  # a file's rate -> what the network hears of it, in Hz
EMBEDDING_TENSOR, EMBEDDING_DIM = 90, 1024
# The input that it was trained on.
RATE, FRAME, HOP, FFT_SIZE = 16_000, 400, 160, 512
BANDS, LOW_HZ, HIGH_HZ, LOG_OFFSET, PATCH_FRAMES = 64, 125, 7500, 0.001, 96

NETWORK_IN_USE = fork_safe_lock()


@dataclass(frozen=True)
class Yamnet(Pooled):
    rms: Annotated[float, "each piece is scaled to this level"]
    patch_hop: Annotated[int, "about this many frames of 10 ms lie between patches of 96"]
    max_patches: Annotated[int, "of those, at most this many are heard in a piece; 0 for all"] = 0
    narrow_tier: Annotated[bool, "begin with a tier for audio of 8 kHz, in a further pass"] = True

    extra: ClassVar[str] = "yamnet"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_piece(self.piece_seconds)
        require(self.sample_rate == RATE, f"--sample-rate must be {RATE}")
        require(0 < self.rms <= 1, "--rms must be above 0 and at most 1")
        require(1 <= self.patch_hop <= PATCH_FRAMES, f"--patch-hop must be 1 to {PATCH_FRAMES}")
        require(self.max_patches >= 0, "--max-patches must be 0 or more")

    @property
    def tiers(self) -> dict[str, int]:
        tops = self.tops_within(math.inf)
        return {f"YAMNet up to {top / 1000:g} kHz": 2 * EMBEDDING_DIM for top in tops}

    def tops_within(self, bandwidth: float) -> list[int]:
        tops = [top for rate, top in TIER_TOPS.items() if rate <= 2 * bandwidth]
        return tops if self.narrow_tier else tops[1:]

    @property
    def weights_digest(self) -> str:
        """Also fetches the weights, which steps thus do before they start any job."""
        find_weights(WEIGHTS)
        return WEIGHTS.checksum

    def describe(self, samples: Array, bandwidth: float) -> list[Array]:
        """The mean and the deviation over time of the embedding's square root, for each tier."""
        roots = map(np.sqrt, self.embeddings(samples, self.tops_within(bandwidth)))
        return [np.append(own.mean(axis=0), own.std(axis=0)) for own in roots]

    def embeddings(self, samples: Array, tops: list[int]) -> list[Array]:
        """(patches, EMBEDDING_DIM), for the audio up to each of these frequencies."""
        signal = prepare(samples, FRAME + (PATCH_FRAMES - 1) * HOP)[0]
        batches = dsp.spectra(signal, dsp.periodic_window("hann", FRAME), HOP, FFT_SIZE)
        magnitudes = np.concatenate([np.abs(batch) for batch in batches])
        spectra = (log_mel(magnitudes[:, : top * FFT_SIZE // RATE + 1], self.rms) for top in tops)
        patches = self.patches(len(magnitudes))
        return [np.array([embed(frames[own].tobytes()) for own in patches]) for frames in spectra]

    def patches(self, frames: int) -> list[slice]:
        last = frames - PATCH_FRAMES
        starts = np.linspace(0, last, round(last / self.patch_hop) + 1).astype(int)
        count = min(self.max_patches or len(starts), len(starts))
        chosen = starts[((np.arange(count) + 0.5) * len(starts) / count).astype(int)]
        return [slice(start, start + PATCH_FRAMES) for start in chosen]


def log_mel(magnitudes: Array, rms: float) -> Array:
    """From the first bins of spectra, as if their signal had this level and nothing higher."""
    window = dsp.periodic_window("hann", FRAME)
    level = np.sqrt(2 * np.square(magnitudes).sum(axis=1).mean() / FFT_SIZE / (window @ window))
    mel = magnitudes @ mel_filters()[: magnitudes.shape[1]]
    return np.log(mel * np.float32(rms / (level + TINY)) + LOG_OFFSET)


@cache
def mel_filters() -> Array:
    """Triangles whose sides are straight in mel, and not in Hz: (bins, bands)."""
    mel = np.log1p(np.fft.rfftfreq(FFT_SIZE, 1 / RATE) / 700)
    points = np.log1p(dsp.htk_points(BANDS + 2, LOW_HZ, HIGH_HZ) / 700)
    bands = [np.interp(mel, points[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    return np.stack(bands, axis=1).astype(np.float32)


@lru_cache(maxsize=32)  # so that types which hear the same piece share a pass
def embed(patch: bytes) -> Array:
    with NETWORK_IN_USE:
        network, scale, zero = load_network()
        network.set_tensor(0, np.frombuffer(patch, np.float32).reshape(1, PATCH_FRAMES, BANDS))
        network.invoke()
        return (network.get_tensor(EMBEDDING_TENSOR).ravel().astype(np.float32) - zero) * scale


@cache
def load_network() -> tuple[Any, float, int]:
    """The network with the embedding as its output, and that output's quantisation."""
    from ai_edge_litert.interpreter import Interpreter
    from ai_edge_litert.schema_py_generated import Model

    content = bytearray(find_weights(WEIGHTS).read_bytes())
    Model.GetRootAs(content).Subgraphs(0).OutputsAsNumpy()[0] = EMBEDDING_TENSOR
    with without_standard_error():  # where LiteRT announces its delegate
        network = Interpreter(model_content=bytes(content), num_threads=1)
        network.allocate_tensors()
    return network, *network.get_output_details()[0]["quantization"]


@contextmanager
def without_standard_error() -> Iterator[None]:
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


TYPE = Yamnet
