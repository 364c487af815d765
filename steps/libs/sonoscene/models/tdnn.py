"""The options of the time-delay neural network of Moritz and others (2016).

This module does not import torch, which takes longer than many a whole step.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from sonoscene.errors import require
from sonoscene.models.base import Classifier, Examples, Run, Scorer, Trained, Weights

Splices = list[list[int]]  # for each layer, the frame offsets that it joins


def context_of(splices: Splices) -> tuple[int, int]:
    """How many frames these layers see before and after a frame."""
    return -sum(map(min, splices)), sum(map(max, splices))


def integers(text: str, option: str) -> list[int]:
    require(
        re.fullmatch(r"-?\d+(,-?\d+)*", text),
        f"--{option}: expected whole numbers with commas between them, not '{text}'",
    )
    return [int(number) for number in text.split(",")]


@dataclass(frozen=True)
class Tdnn(Classifier):
    splices: Annotated[str, "each layer's frame offsets, as in -6,0,4/-12,0,12/0"]
    pnorm_input_dim: Annotated[int, "outputs of each layer's affine map"]
    pnorm_output_dim: Annotated[int, "outputs of each layer's 2-norm"]
    asinh_columns: Annotated[str, "columns to compress with asinh, counted from 0, or empty"]
    asinh_feature_dim: Annotated[int, "compress only features that have this many columns"]
    num_epochs: Annotated[int, "passes, each of which makes every frame a target once"]
    growth_share: Annotated[float, "share of the training by which the last layer has been added"]
    learning_rate: Annotated[float, "AdamW's learning rate at its peak"]
    warmup_share: Annotated[float, "share of the training in which the learning rate rises"]
    adam_beta1: Annotated[float, "decay of AdamW's mean gradient"]
    adam_beta2: Annotated[float, "decay of AdamW's mean squared gradient"]
    weight_decay: Annotated[float, "AdamW's weight decay"]
    label_smoothing: Annotated[float, "share of each target that is spread over all scenes"]
    bias_stddev: Annotated[float, "standard deviation of the initial biases"]
    batch_norm_momentum: Annotated[float, "a minibatch's weight in the stored statistics"]
    chunk_frames: Annotated[int, "most target frames in a chunk"]
    minibatch_chunks: Annotated[int, "chunks in a minibatch"]
    buffer_chunks: Annotated[int, "chunks held in memory for shuffling"]

    neural = True

    def __post_init__(self) -> None:
        def check(names: str, holds: Callable[[float], bool], rule: str) -> None:
            for name in names.split():
                value = getattr(self, name)
                require(holds(value), f"--{name.replace('_', '-')} must be {rule}, not {value}")

        check(
            "pnorm_input_dim pnorm_output_dim asinh_feature_dim num_epochs learning_rate "
            "chunk_frames buffer_chunks",
            lambda value: 0 < value < math.inf,
            "positive",
        )
        check("weight_decay bias_stddev", lambda value: 0 <= value < math.inf, "0 or more")
        check(
            "growth_share warmup_share adam_beta1 adam_beta2 label_smoothing",
            lambda value: 0 <= value < 1,
            "at least 0 and under 1",
        )
        check("batch_norm_momentum", lambda value: 0 < value <= 1, "over 0 and at most 1")
        check("minibatch_chunks", lambda value: value >= 2, "2 or more")
        check(
            "pnorm_input_dim",
            lambda value: value % self.pnorm_output_dim == 0,
            "a multiple of --pnorm-output-dim",
        )
        require(
            all(min(offsets) <= 0 <= max(offsets) for offsets in self.offsets),
            f"--splices: each layer's offsets must reach or straddle 0, unlike '{self.splices}'",
        )
        dim = self.asinh_feature_dim
        require(
            all(0 <= column < dim for column in self.compressed_columns(dim)),
            f"--asinh-columns must be from 0 to {dim - 1}, not {self.asinh_columns}",
        )

    @property
    def offsets(self) -> Splices:
        return [integers(layer, "splices") for layer in self.splices.split("/")]

    def compressed_columns(self, dim: int) -> list[int]:
        if dim != self.asinh_feature_dim or not self.asinh_columns:
            return []
        return integers(self.asinh_columns, "asinh-columns")

    def train(self, examples: Examples, run: Run) -> Trained:
        from sonoscene.models.tdnn_training import train

        return train(self, examples, run)

    def scorer(self, weights: Weights, device: str = "auto") -> Scorer:
        from sonoscene.models.tdnn_network import Voter

        return Voter(self, weights, device)


TYPE = Tdnn
