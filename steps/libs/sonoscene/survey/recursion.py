"""A recursive filter as matrix products, several times faster than going sample by sample.

A block's output is linear in its samples and in the state before it, and so is the state after it.
"""

from functools import cache

import numpy as np

from sonoscene.arrays import Array

BLOCK = 64
FORGOTTEN = 1e-10  # the share of a state that no longer counts

Sections = tuple[tuple[float, ...], ...]  # b0, b1, b2, 1, a1, a2 of each, as in SciPy


@cache
def block_matrix(sections: Sections, size: int) -> Array:
    """From `size` samples and then the state, to the output and then the next state."""
    signals = np.eye(size + 2 * len(sections))  # each as a sum of those inputs
    states = signals[size:].reshape(len(sections), 2, -1)
    for sample in signals[:size]:
        for (b0, b1, b2, _, a1, a2), state in zip(sections, states):
            output = b0 * sample + state[0]
            state[:] = b1 * sample - a1 * output + state[1], b2 * sample - a2 * output
            sample[:] = output
    used = signals.any(axis=1)  # a section of first order has one state
    signals[np.abs(signals) < FORGOTTEN**2] = 0  # subnormal numbers would be slow
    return signals[used][:, used].T


class HighPassFilter:
    """Filters unbroken audio. It starts as if the first sample had been there before."""

    def __init__(self, sections: Sections, first_samples: Array) -> None:
        """The first section must be of first order, with its zero at 0 Hz."""
        self.sections = sections
        self.state = np.zeros((len(first_samples), len(block_matrix(sections, BLOCK)) - BLOCK))
        self.state[:, 0] = -sections[0][0] * first_samples

    def filter(self, samples: Array) -> Array:
        """Of (channels, samples) in float32."""
        output, rest = np.empty(samples.shape, np.float32), samples.shape[1] % BLOCK
        for part, size in (slice(rest), rest), (slice(rest, None), BLOCK):
            if samples[:, part].size:
                blocks = (own[:, part].reshape(len(own), -1, size) for own in (samples, output))
                self.filter_blocks(*blocks)
        return output

    def filter_blocks(self, blocks: Array, output: Array) -> None:
        size = blocks.shape[-1]
        matrix = block_matrix(self.sections, size)
        single = matrix.astype(np.float32)
        states = np.concatenate([self.state[:, None], blocks @ single[:size, size:]], axis=1)
        accumulate(states, matrix[size:, size:])
        np.matmul(blocks, single[:size, :size], out=output)
        output += states[:, :-1].astype(np.float32) @ single[size:, :size]
        self.state = states[:, -1]


def accumulate(states: Array, decay: Array) -> None:
    """Add to each of (channels, blocks, state) what remains of all before it, by halving."""
    odd, even = states[:, 1::2], states[:, 2::2]
    if odd.size:
        odd += states[:, :-1:2] @ decay
        if np.abs(decay).max() > FORGOTTEN:
            accumulate(odd, decay @ decay)
        even += odd[:, : even.shape[1]] @ decay
