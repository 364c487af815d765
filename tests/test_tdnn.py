"""The TDNN against a direct version of the paper's network, and the promises of its trainer."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch

import sonoscene
from sonoscene import device as devices
from sonoscene.arrays import Array, blocks
from sonoscene.config import load_classifier
from sonoscene.errors import InputError
from sonoscene.models.base import Run, Weights
from sonoscene.models.tdnn.classifier import Tdnn
from sonoscene.models.tdnn.minibatches import NO_TARGET, Minibatches
from sonoscene.models.tdnn.network import PnormRescale, Voter, transform_input
from sonoscene.models.tdnn.training import (
    Learner,
    count_epochs,
    depth_at,
    gentleness_of,
    initial_state,
)

PAPER_SPLICES = [[-6, 0, 4], [-12, 0, 12], [-24, 0, 24], [-50, 0, 50], [0]]
SMALL = {"pnorm_input_dim": 48, "pnorm_output_dim": 16, "chunk_frames": 40, "minibatch_chunks": 6}
CPU = Run(device="cpu")


class Corpus:
    """Three scenes of noise, each with its own mean."""

    def __init__(self, lengths: list[int], dim: int = 8, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        self.lengths, self.dim = np.array(lengths), dim
        self.labels, self.locations = np.arange(len(lengths)) % 3, np.arange(len(lengths))
        self.tiers: dict[str, dict[str, slice]] = {}
        self.long_tailed = [118, 119] if dim == 120 else []
        self.utterances = [
            rng.normal(5 + 3 * (np.arange(dim) % 3 == label), 2, (length, dim)).astype(np.float32)
            for length, label in zip(lengths, self.labels)
        ]
        self.reads = 0

    def __len__(self) -> int:
        return len(self.utterances)

    def __getitem__(self, index: int) -> Array:
        self.reads += 1
        return self.utterances[index]


def tdnn(**overrides: Any) -> Tdnn:
    options = load_classifier("tdnn", **overrides)
    assert isinstance(options, Tdnn)
    return options


def padded(frames: Array) -> Array:
    return next(blocks(frames, len(frames), 92, 90))


def paper_network(frames: Array, weights: Weights) -> Array:
    """The softmax's inputs for 120 columns of AMFB features with their context, in float64."""
    hidden = frames.astype(np.float64)
    hidden[:, -2:] = np.arcsinh(hidden[:, -2:])
    hidden = (hidden - weights["input.mean"]) / weights["input.scale"]
    for number, offsets in enumerate(PAPER_SPLICES, 1):
        times = np.arange(-offsets[0], len(hidden) - offsets[-1])
        spliced = np.hstack([hidden[times + offset] for offset in offsets])
        affine = spliced @ weights[f"layer{number}.weight"].T + weights[f"layer{number}.bias"]
        norms = np.linalg.norm(affine.reshape(len(times), 96, 6), axis=2)
        hidden = norms / np.sqrt(np.mean(norms**2, axis=1, keepdims=True))
    return hidden @ weights["output.weight"].T + weights["output.bias"]


@pytest.fixture
def in_float32(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(devices, "cpu_has_bfloat16", lambda: False)


@pytest.fixture(scope="module")
def weights() -> Weights:
    """The network of the conf file, briefly trained."""
    options = tdnn(num_epochs=2, chunk_frames=40, minibatch_chunks=6)
    return options.train(Corpus([160] * 9, dim=120), CPU).weights


@pytest.mark.usefixtures("in_float32")
def test_a_frame_sees_exactly_92_before_and_90_after(weights: Weights) -> None:
    voter = Voter(tdnn(), weights, "cpu")
    assert voter.context == (92, 90)
    frames = Corpus([401], dim=120)[0]
    changed = frames.copy()
    changed[200] += 10
    differs = (voter.logits(padded(frames)) != voter.logits(padded(changed))).any(axis=1)
    seen = 200 - np.flatnonzero(differs)
    assert (seen.min(), seen.max()) == (-92, 90)
    assert not (seen % 2).any()


@pytest.mark.usefixtures("in_float32")
@pytest.mark.parametrize("length", [1, 64, 331, 3073])
def test_agrees_with_the_papers_network(weights: Weights, length: int) -> None:
    frames = padded(Corpus([length], dim=120, seed=1)[0])
    logits = Voter(tdnn(), weights, "cpu").logits(frames)
    np.testing.assert_allclose(logits, paper_network(frames, weights), atol=2e-4)
    assert {value.dtype for value in weights.values()} == {np.dtype(np.float32)}


def test_votes_agree_with_the_papers_network_in_the_fastest_precision(weights: Weights) -> None:
    frames = padded(np.vstack(Corpus([400] * 3, dim=120, seed=1).utterances))
    votes = tdnn().scorer(weights).evidence(frames)
    assert votes.shape == (1200, 3) and set(votes.flat) == {0, 1} and (votes.sum(1) == 1).all()
    assert np.mean(votes.argmax(1) == paper_network(frames, weights).argmax(1)) > 0.97


def test_scores_keep_the_majority_and_are_finite(weights: Weights) -> None:
    scores = tdnn().scorer(weights).scores(np.array([0.4999, 0.5001, 0]))
    assert scores.argmax() == 1 and np.isfinite(scores).all()


def test_the_norms_gradient_agrees_with_autograd() -> None:
    rng = np.random.default_rng(0)
    slabs = torch.tensor(rng.normal(size=(7, 2, 6, 5)), requires_grad=True)
    gradient = torch.tensor(rng.normal(size=(7, 2, 5)))
    norms = slabs.norm(dim=-2)
    direct, ours = norms / norms.square().mean(-1, True).sqrt(), PnormRescale.apply(slabs.clone())
    torch.testing.assert_close(ours, direct)
    torch.testing.assert_close(*(torch.autograd.grad(y, slabs, gradient) for y in (ours, direct)))


def test_folding_the_batch_norms_in_keeps_the_network(in_float32: None) -> None:
    options, corpus = tdnn(**SMALL), Corpus([4000] * 3)
    state = initial_state(options, corpus, seed=0)
    state["output5.weight"] = np.eye(3, 16, dtype=np.float32)
    learner = Learner(options, state, *devices.open_device("cpu"))
    # A first minibatch's statistics are stored as they are.
    logits = learner.logits(transform_input(corpus[0], state)[:, None], options.offsets, 5)
    folded = Voter(options, learner.plain_weights(), "cpu").logits(corpus[0])
    np.testing.assert_allclose(folded, logits.detach(), atol=0.01)


@pytest.mark.parametrize("splices", ["-6,0,4/-12,0,12", "-1,0,2/0", "-3,0/0,6", "0"])
def test_an_epoch_makes_every_frame_a_target_once_with_its_own_context(splices: str) -> None:
    options = tdnn(**SMALL, splices=splices, buffer_chunks=7, shift_stddev=0)
    corpus = Corpus([1, 2, 3, 79, 80, 81, 160, 333, 500])
    corpus.utterances = [
        np.stack([np.full(length, index), np.arange(length)], 1)
        for index, length in enumerate(corpus.lengths)
    ]
    minibatches = Minibatches(options, corpus, torch.from_numpy)
    reach = [sum(map(end, options.offsets)) for end in (min, max)]
    context = np.arange(reach[0], reach[1] + 1, minibatches.stride)
    seen, epoch = [], list(minibatches.epoch(np.random.default_rng(0)))
    for frames, targets in epoch:
        for time, chunk in (targets != NO_TARGET).nonzero().tolist():
            window = frames[time : time + len(context), chunk].numpy()
            index, frame = window[context == 0][0]
            assert targets[time, chunk] == corpus.labels[index]
            expected = corpus[index][np.clip(frame + context, 0, corpus.lengths[index] - 1)]
            assert np.array_equal(window, expected)
            seen.append((index, frame))
    assert len(epoch) == len(minibatches)
    assert sorted(seen) == [tuple(row) for row in np.vstack(corpus.utterances)]


def test_a_corpus_too_large_for_an_epoch_gives_every_other_frame_of_all_utterances() -> None:
    corpus = Corpus([160] * 30)
    corpus.utterances = [np.arange(160.0 * n, 160 * (n + 1))[:, None] for n in range(30)]
    options = tdnn(**SMALL, splices="-2,0,2", shift_stddev=0, max_steps=19)
    minibatches = Minibatches(options, corpus, torch.from_numpy)
    targets = [frames[1:-1].flatten() for frames, _ in minibatches.epoch(np.random.default_rng(0))]
    assert sorted(torch.cat(targets).tolist()) == list(range(0, 4800, 2))
    assert (len(minibatches), minibatches.num_targets) == (10, 2400)
    assert len(Minibatches(replace(options, max_steps=20), corpus, torch.from_numpy)) == 20


def test_a_step_reads_nothing_back_from_the_device(monkeypatch: pytest.MonkeyPatch) -> None:
    """Each read would make the host wait for a GPU."""
    reads = []
    for name in ("item", "tolist", "__float__", "__bool__", "cpu"):
        read = getattr(torch.Tensor, name)
        monkeypatch.setattr(torch.Tensor, name, lambda x, read=read: reads.append(1) or read(x))
    counts = []
    for length in (80, 800):
        reads.clear()
        tdnn(**SMALL, num_epochs=1).train(Corpus([length] * 6), CPU)
        counts.append(len(reads))
    assert counts[0] == counts[1] > 0


def test_minibatches_mix_the_scenes_and_read_only_a_buffer_ahead() -> None:
    corpus = Corpus([80] * 300)
    minibatches = Minibatches(tdnn(**SMALL, buffer_chunks=30), corpus, torch.from_numpy)
    # The spread of the utterances' means takes one pass, which keeps no frames.
    assert minibatches.spread.shape == (8, 8) and corpus.reads == 300
    corpus.reads = 0
    for number, (_, targets) in enumerate(minibatches.epoch(np.random.default_rng(0)), 1):
        assert sorted(targets[0].tolist()) == [0, 0, 1, 1, 2, 2]
        assert corpus.reads <= 3 * number + 18


def test_chunks_are_shifted_as_the_utterances_of_a_scene_differ() -> None:
    corpus = Corpus([400] * 90)
    for index, frames in enumerate(corpus.utterances):
        frames[:, :2] += [3, -3] if index % 2 else [-3, 3]
    minibatches = Minibatches(tdnn(**SMALL), corpus, torch.from_numpy)
    covariance = np.cov(minibatches.shifts(5000, np.random.default_rng(0)).numpy().T)
    expected = np.pad([[9, -9], [-9, 9]], (0, 6))
    np.testing.assert_allclose(covariance, expected, atol=0.6)


def test_only_long_training_takes_gentler_steps() -> None:
    options = tdnn(reference_steps=100)
    assert [gentleness_of(options, steps) for steps in (10, 100, 1600)] == [1, 1, 0.25]
    assert [count_epochs(tdnn(max_steps=100), steps) for steps in (10, 40, 500)] == [4, 2, 1]


def test_layers_come_one_at_a_time_and_all_keep_training() -> None:
    options, corpus = tdnn(**SMALL, num_epochs=6, growth_share=0.7), Corpus([80] * 3)
    states = [initial_state(options, corpus, seed=0)]
    options.train(corpus, Run(device="cpu", save_checkpoint=states.append))
    assert [depth_at(options, step / 6) for step in range(1, 7)] == [1, 2, 3, 4, 5, 5]
    names = [f"layer{number}.weight" for number in range(1, 6)]
    for depth, old, new in zip([1, 2, 3, 4, 5, 5], states, states[1:]):
        moved = [not np.array_equal(old[name], new[name]) for name in names]
        assert moved == [True] * depth + [False] * (5 - depth)
    assert all(states[-1][f"{name}.gradient_mean"].any() for name in names)


def test_the_seed_alone_decides_the_weights_however_often_training_resumes() -> None:
    options, corpus = tdnn(**SMALL, num_epochs=3, buffer_chunks=9), Corpus([150, 90, 200] * 2)
    checkpoints: list[Weights] = []
    whole = options.train(corpus, Run(seed=1, device="cpu", save_checkpoint=checkpoints.append))
    assert len(checkpoints) == 3
    for checkpoint in [None, *checkpoints]:
        again = options.train(corpus, Run(seed=1, device="cpu", workers=2, checkpoint=checkpoint))
        np.testing.assert_equal(again.weights, whole.weights)
        assert again.curves == whole.curves
    other = options.train(corpus, Run(seed=2, device="cpu"))
    assert not np.array_equal(other.weights["output.weight"], whole.weights["output.weight"])


def test_it_learns_and_compresses_nothing_in_other_features() -> None:
    options, unseen = tdnn(**SMALL), Corpus([300] * 3, seed=1)
    weights = options.train(Corpus([400] * 18), CPU).weights
    assert not weights["input.asinh"].any()
    scorer = options.scorer(weights)
    votes = [scorer.evidence(padded(frames)).mean(0) for frames in unseen.utterances]
    assert (np.diag(votes) > 0.9).all()


@pytest.mark.parametrize("lengths", [[1, 1], [1, 1, 1, 2, 50]])
@pytest.mark.parametrize("constant", [slice(3), slice(None)])
def test_single_frames_and_constant_columns_give_no_nan(
    lengths: list[int], constant: slice
) -> None:
    options, corpus = tdnn(**SMALL), Corpus(lengths)
    for frames in corpus.utterances:
        frames[:, constant] = 7
    weights = options.train(corpus, CPU).weights
    assert all(np.isfinite(value).all() for value in weights.values())
    assert np.isfinite(Voter(options, weights, "cpu").logits(padded(corpus[0]))).all()


def test_features_that_are_not_numbers_stop_the_training() -> None:
    corpus = Corpus([50] * 3)
    corpus[1][20, 3] = np.nan
    with pytest.raises(InputError, match="not finite"):
        tdnn(**SMALL).train(corpus, CPU)


@pytest.mark.parametrize(
    "option",
    [
        "splices=-6,0,4//0",
        "splices=2,4",
        "pnorm-input-dim=100",
        "pnorm-output-dim=0",
        "asinh-columns=-1",
        "asinh-columns=flux",
        "num-epochs=0",
        "growth-share=1",
        "learning-rate=-1",
        "minibatch-chunks=1",
    ],
)
def test_a_bad_option_is_refused_by_name(option: str) -> None:
    name, value = option.split("=")
    with pytest.raises(InputError, match=f"--{name}"):
        tdnn(**{name.replace("-", "_"): value})


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "cuda:999"])
def test_a_misspelt_or_missing_device_is_refused_by_name(device: str) -> None:
    with pytest.raises(InputError, match=f"--device.*{device}"):
        tdnn(**SMALL).train(Corpus([5] * 3), Run(device=device))


def test_the_options_load_without_torch() -> None:
    code = "import sys, sonoscene.models.tdnn.classifier; sys.exit('torch' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", code], cwd=Path(sonoscene.__file__).parents[1], check=True
    )
