"""The TDNN's layers, and decoding with them.

Activations are (time, chunks, units), so that a shift in time is a contiguous slice. An affine
map's outputs are in slabs: the first member of every p-norm group, then the second, and so on.
Stored weights have the paper's order instead, with a group's members side by side.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from sonoscene.arrays import Array
from sonoscene.device import open_device
from sonoscene.models.base import Scorer, Weights
from sonoscene.models.tdnn.options import TdnnOptions, context_of

TINY = 1e-12  # keeps the norm of a group of zeros differentiable
VOTE_FLOOR = 1e-3  # gives a scene without votes a finite score
BLOCK = 3072  # frames decoded at a time, so that their activations stay in the cache
LENGTH_STEP = 64  # blocks come in few lengths, since oneDNN compiles a kernel for each


def compress(frames: Array, columns: Array) -> Array:
    """A float32 copy of (frames, dim), with asinh applied where `columns` is not 0."""
    frames, chosen = frames.astype(np.float32), np.flatnonzero(columns)
    frames[:, chosen] = np.arcsinh(frames[:, chosen])
    return frames


def transform_input(frames: Array, weights: Weights) -> Tensor:
    """Compress and standardise (frames, dim)."""
    frames = compress(frames, weights["input.asinh"])
    frames -= weights["input.mean"]
    frames /= weights["input.scale"]
    return torch.from_numpy(frames)


def interleave(rows: Tensor, runs: int) -> Tensor:
    """Cut the rows into equal runs, and take one from each in turn: slabs to groups, or back."""
    return rows.unflatten(0, (runs, -1)).transpose(0, 1).flatten(0, 1)


def splice(frames: Tensor, offsets: list[int]) -> Tensor:
    """(time, ..., units) to (time less the context, ..., offsets x units)."""
    first, length = min(offsets), len(frames) - max(offsets) + min(offsets)
    return torch.cat([frames.narrow(0, offset - first, length) for offset in offsets], -1)


class PnormRescale(torch.autograd.Function):
    """The 2-norm over each group, rescaled to unit RMS: (..., members, groups) to (..., groups).

    The backward pass overwrites the input with its gradient, so it can run only once.
    """

    @staticmethod
    def forward(ctx: Any, slabs: Tensor) -> Tensor:
        first, *others = slabs.unbind(-2)
        squares = torch.addcmul(first.new_full((), TINY), first, first)
        for slab in others:
            squares.addcmul_(slab, slab)
        gain = squares.mean(-1, keepdim=True).reciprocal_()
        output = squares.mul_(gain).sqrt_()
        ctx.save_for_backward(slabs, gain, output)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        slabs, gain, output = ctx.saved_tensors
        # A group's members share one factor, so the wide tensor is touched just once.
        factor = (gradient / output).sub_((gradient * output).mean(-1, keepdim=True)).mul_(gain)
        return slabs.mul_(factor.unsqueeze(-2))


def layer(frames: Tensor, offsets: list[int], weight: Tensor, bias: Tensor, groups: int) -> Tensor:
    """One layer of the paper: (time, ..., units) to (time less the context, ..., groups)."""
    slabs = linear(splice(frames, offsets), weight, bias).unflatten(-1, (-1, groups))
    return PnormRescale.apply(slabs)


class Voter(Scorer):
    """Each frame votes for its likeliest scene."""

    def __init__(self, options: TdnnOptions, weights: Weights, device: str) -> None:
        self.context = context_of(options.offsets)
        self.weights, self.groups = weights, options.pnorm_output_dim
        self.device, self.dtype = open_device(device)

        def affine(name: str) -> list[Tensor]:
            parts = (weights[f"{name}.weight"], weights[f"{name}.bias"])
            return [torch.tensor(part, device=self.device) for part in parts]

        self.output = affine("output")
        self.layers = []
        for number, offsets in enumerate(options.offsets, 1):
            weight, bias = (
                interleave(part, self.groups).to(self.dtype) for part in affine(f"layer{number}")
            )
            self.layers.append((offsets, weight, bias))

    @torch.inference_mode()
    def last_layer(self, frames: Array) -> Iterator[Tensor]:
        """From (frames with their context, dim), blocks of (frames, groups) in float32."""
        context = sum(self.context)
        for start in range(0, len(frames) - context, BLOCK):
            block = frames[start : start + BLOCK + context]
            length = len(block) - context
            hidden = transform_input(block, self.weights).to(self.dtype).to(self.device)
            hidden = pad(hidden, (0, 0, 0, -length % LENGTH_STEP))
            for offsets, weight, bias in self.layers:
                hidden = layer(hidden, offsets, weight, bias, self.groups)
            yield hidden[:length].float()  # in bfloat16, close scenes would tie

    def logits(self, frames: Array) -> Array:
        """(frames with their context, dim) to the softmax's inputs, (frames, scenes)."""
        blocks = [linear(hidden, *self.output) for hidden in self.last_layer(frames)]
        return torch.cat(blocks).cpu().numpy()

    def embeddings(self, frames: Array) -> Array:
        return torch.cat(list(self.last_layer(frames))).cpu().numpy()

    def evidence(self, frames: Array) -> Array:
        logits = self.logits(frames)
        return np.eye(logits.shape[1], dtype=np.float32)[logits.argmax(1)]

    def scores(self, mean_evidence: Array) -> Array:
        return np.log(mean_evidence + VOTE_FLOOR)
