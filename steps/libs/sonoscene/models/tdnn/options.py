"""The options of the TDNN."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from sonoscene.arrays import MAX_COLUMNS
from sonoscene.config import flag
from sonoscene.errors import require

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
class TdnnOptions:
    splices: Annotated[str, "each layer's frame offsets, as in -6,0,4/-12,0,12/0"]
    pnorm_input_dim: Annotated[int, "outputs of each layer's affine map"]
    pnorm_output_dim: Annotated[int, "outputs of each layer's 2-norm"]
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
    max_steps: Annotated[
        int, "a larger corpus gets fewer epochs, then one phase; 0 for no limit"
    ] = 0
    reference_steps: Annotated[
        int, "in longer training, the learning rate and the decay fall with the steps' root"
    ] = 0
    shift_stddev: Annotated[float, "shifts each chunk as utterances of a scene differ"] = 0
    # For archives from other tools, which cannot say which of their columns have long tails.
    asinh_columns: Annotated[str, "further columns to compress with asinh, counted from 0"] = ""
    asinh_feature_dim: Annotated[int, "only in features of this many columns; 0 for any"] = 0

    def __post_init__(self) -> None:
        sizes = ["pnorm_input_dim", "pnorm_output_dim", "chunk_frames", "buffer_chunks"]
        shares = ["growth_share", "warmup_share", "adam_beta1", "adam_beta2", "label_smoothing"]
        self.validate([*sizes, "num_epochs", "learning_rate"], lambda x: x > 0, "positive")
        self.validate(
            ["weight_decay", "bias_stddev", "max_steps", "reference_steps", "shift_stddev"],
            lambda x: x >= 0,
            "0 or more",
        )
        self.validate(shares, lambda x: 0 <= x < 1, "at least 0 and under 1")
        self.validate(["batch_norm_momentum"], lambda x: 0 < x <= 1, "over 0 and at most 1")
        self.validate(["minibatch_chunks"], lambda x: x >= 2, "2 or more")
        require(
            self.pnorm_input_dim % self.pnorm_output_dim == 0,
            "--pnorm-input-dim must be a multiple of --pnorm-output-dim",
        )
        require(
            all(min(offsets) <= 0 <= max(offsets) for offsets in self.offsets),
            f"--splices: each layer's offsets must reach or straddle 0, unlike '{self.splices}'",
        )
        self.further_compressed(self.asinh_feature_dim or MAX_COLUMNS)

    def validate(self, names: list[str], is_valid: Callable[[float], bool], rule: str) -> None:
        for name in names:
            value = getattr(self, name)
            require(is_valid(value), f"{flag(name)} must be {rule}, not {value}")

    @property
    def offsets(self) -> Splices:
        return [integers(layer, "splices") for layer in self.splices.split("/")]

    def further_compressed(self, dim: int) -> list[int]:
        if not self.asinh_columns or self.asinh_feature_dim not in (0, dim):
            return []
        columns = integers(self.asinh_columns, "asinh-columns")
        require(
            all(0 <= column < dim for column in columns),
            f"--asinh-columns must be from 0 to {dim - 1}, not {self.asinh_columns}",
        )
        return columns
