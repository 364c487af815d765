"""The functions of `librosa.feature`, by name, side by side."""

import ast
import inspect
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar

import numpy as np

from sonoscene.arrays import Array, Rows
from sonoscene.errors import InputError, require
from sonoscene.features.base import Framed, Framing

BLOCK_SECONDS = 600  # up to this long, an utterance goes to librosa whole
CONTEXT_SECONDS = 10
TRIAL_SECONDS = 4


@dataclass(frozen=True)
class Librosa(Framed):
    functions: Annotated[str, "with commas between, as in rms, spectral_contrast(n_bands=4)"]
    frame_length: Annotated[int, "librosa's n_fft or frame_length"]
    hop_length: Annotated[int, "samples between frames, which are centred"]

    extra: ClassVar[str] = "librosa"

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_calls(self.functions)

    @property
    def framing(self) -> Framing:
        return Framing(self.frame_length, self.hop_length, self.frame_length // 2, self.hop_length)

    @cached_property
    def calls(self) -> dict[str, Callable[..., Array]]:
        import librosa.feature

        shared = {
            "sr": self.sample_rate,
            "n_fft": self.frame_length,
            "frame_length": self.frame_length,
            "hop_length": self.hop_length,
        }
        calls: dict[str, Callable[..., Array]] = {}
        for text, (name, given) in parse_calls(self.functions).items():
            function: Any = getattr(librosa.feature, name, None)
            known = inspect.signature(function).parameters if callable(function) else {}
            require("y" in known, f"--functions: librosa.feature has no {name} that takes audio")
            require(
                not {"y", "sr", "hop_length", "center"} & set(given),
                f"--functions: {text} must keep the signal and its frames as they are",
            )
            # mfcc names neither size, and hands them on to melspectrogram.
            taken = {*known, "n_fft", "hop_length"} if name == "mfcc" else set(known)
            calls[text] = partial(function, **{k: shared[k] for k in taken & set(shared)} | given)
        return calls

    @cached_property
    def dim(self) -> int:
        noise = np.random.default_rng(0).normal(0, 0.1, TRIAL_SECONDS * self.sample_rate)
        return self.compute(noise.astype(np.float32)).shape[1]

    def analyse(self, samples: Array) -> Array:
        """Each frame keeps the hop from its centre on, as many functions need the whole signal."""
        count = (samples.shape[1] - self.frame_length) // self.hop_length - 1
        centre = self.hop_length + self.frame_length // 2
        return samples[0, centre : centre + count * self.hop_length].reshape(count, -1)

    def finish(self, rows: Rows) -> Iterator[Array]:
        frame_rate = self.sample_rate / self.hop_length
        size, context = round(BLOCK_SECONDS * frame_rate), round(CONTEXT_SECONDS * frame_rate)
        for start in range(0, len(rows), size):
            first = max(start - context, 0)
            hops = rows[first : start + size + context]
            # The last hop was filled up with zeros.
            signal = np.append(hops[:-1], np.trim_zeros(hops[-1, :-1], "b"))
            features = self.compute(signal if len(signal) else np.zeros(1, np.float32))
            lacking = max(len(hops) - len(features), 0)
            features = np.pad(features, ((0, lacking), (0, 0)), mode="edge")
            yield features[start - first : len(hops)][:size]

    def compute(self, signal: Array) -> Array:
        """(frames, columns). A complex result gives its magnitudes."""
        columns = []
        for text, call in self.calls.items():
            try:
                with warnings.catch_warnings(action="ignore"):  # of short or silent audio
                    values = np.atleast_2d(call(y=signal))
            except Exception as error:  # librosa, numpy and numba each raise their own kinds
                raise InputError(f"--functions: {text}: {error}") from None
            frames = len(signal) // self.hop_length + 1
            require(
                values.shape[1] >= frames - 1, f"--functions: {text} gives no value for each frame"
            )
            values = np.abs(values) if np.iscomplexobj(values) else values
            columns.append(np.pad(values, ((0, 0), (0, 1)), mode="edge")[:, :frames].T)
        return np.nan_to_num(np.hstack(columns, dtype=np.float32))


def parse_calls(text: str) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each call's text -> its name and arguments. The text is parsed, and never run."""
    calls: dict[str, tuple[str, dict[str, Any]]] = {}
    try:
        for node in ast.parse(f"[{text}]", mode="eval").body.elts:  # type: ignore[attr-defined]
            call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
            if call.args or not isinstance(call.func, ast.Name):
                raise ValueError
            given = {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
            calls[ast.unparse(node)] = call.func.id, given
    except (SyntaxError, ValueError, AttributeError, TypeError, RecursionError):
        calls.clear()
    require(calls, f"--functions: expected calls such as rms, mfcc(n_mfcc=13), not {text[:80]!r}")
    return calls


TYPE = Librosa
