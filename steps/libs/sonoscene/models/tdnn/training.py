"""Training the TDNN: layer-wise growth, AdamW, and batch norms that fold away at the end."""

import logging
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import batch_norm, cross_entropy, linear
from torch.optim.adamw import adamw

from sonoscene.device import open_device
from sonoscene.errors import require
from sonoscene.models.base import Examples, Run, Trained, Weights, mean_and_scale
from sonoscene.models.tdnn.minibatches import NO_TARGET, Minibatches
from sonoscene.models.tdnn.network import compress, interleave, layer, transform_input
from sonoscene.models.tdnn.options import Splices, TdnnOptions, context_of

log = logging.getLogger(__name__)

EPSILON = 1e-5  # added to the batch norm's variance
REPORT_STEPS = 250  # between looks at the loss, for which a GPU has to catch up
# The names in a checkpoint, and torch's.
ADAM_STATE = {"gradient_mean": "exp_avgs", "gradient_square": "exp_avg_sqs", "steps": "state_steps"}
CURVES = ("Training loss (nats per frame)", "Training accuracy (% of frames)")


def initial_state(options: TdnnOptions, examples: Examples, seed: int) -> Weights:
    """All that a checkpoint holds. Each depth of the growing network has its own output layer."""
    asinh = np.zeros(examples.dim, np.float32)
    asinh[[*examples.long_tailed, *options.further_compressed(examples.dim)]] = 1
    mean, scale = mean_and_scale(compress(examples[i], asinh) for i in range(len(examples)))
    state = {"input.asinh": asinh, "input.mean": mean, "input.scale": scale}
    state["curves"] = np.zeros((0, len(CURVES)))

    rng = np.random.default_rng([seed, 0])
    wide, groups = options.pnorm_input_dim, options.pnorm_output_dim
    scenes = int(examples.labels.max()) + 1
    for depth, offsets in enumerate(options.offsets, 1):
        inputs = len(offsets) * (examples.dim if depth == 1 else groups)
        parameters = {
            f"layer{depth}.weight": rng.normal(0, inputs**-0.5, (wide, inputs)),
            # Without large biases, a layer cannot tell an input from its negative.
            f"layer{depth}.bias": rng.normal(0, options.bias_stddev, wide),
            f"output{depth}.weight": np.zeros((scenes, groups)),
            f"output{depth}.bias": np.zeros(scenes),
        }
        for name, value in parameters.items():
            state[name] = value
            for part, shape in zip(ADAM_STATE, (value.shape, value.shape, (1,))):
                state[f"{name}.{part}"] = np.zeros(shape)
        state |= {f"norm{depth}.mean": np.zeros(groups), f"norm{depth}.variance": np.ones(groups)}
    return {name: value.astype(np.float32) for name, value in state.items()}


def depth_at(options: TdnnOptions, progress: float) -> int:
    """The layers in use: they come at equal intervals, the last at `growth_share`."""
    later = len(options.offsets) - 1
    grown = 1 if progress >= options.growth_share else progress / options.growth_share
    return 1 + int(later * grown)


def learning_rate_at(options: TdnnOptions, progress: float) -> float:
    """A straight rise to the peak, then a straight fall to 0."""
    warmup = options.warmup_share
    share = progress / warmup if progress < warmup else (1 - progress) / (1 - warmup)
    return options.learning_rate * share


def count_epochs(options: TdnnOptions, steps_per_epoch: int) -> int:
    affordable = max(options.max_steps // steps_per_epoch, 1)
    return min(options.num_epochs, affordable) if options.max_steps else options.num_epochs


def gentleness_of(options: TdnnOptions, steps: int) -> float:
    """Steps that suit a few hundred updates make a long training forget most of its data."""
    return min(math.sqrt(options.reference_steps / steps), 1) if options.reference_steps else 1


class Learner:
    """The network in training, with a batch norm after each layer, and its optimiser."""

    def __init__(
        self, options: TdnnOptions, state: Weights, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.options, self.device, self.dtype = options, device, dtype
        self.tensors = {name: torch.tensor(value, device=device) for name, value in state.items()}
        self.learnt = [name for name in state if name.endswith((".weight", ".bias"))]
        for name in self.learnt:
            self.tensors[name].requires_grad_()
        depths = range(1, len(options.offsets) + 1)
        # Counted here as well, since reading the optimiser's count would wait for a GPU.
        self.steps = {depth: int(state[f"layer{depth}.bias.steps"][0]) for depth in depths}

    def state(self) -> Weights:
        return {name: value.detach().cpu().numpy().copy() for name, value in self.tensors.items()}

    def affine(self, name: str) -> tuple[Tensor, Tensor]:
        return self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]

    def statistics(self, depth: int) -> tuple[Tensor, Tensor]:
        return self.tensors[f"norm{depth}.mean"], self.tensors[f"norm{depth}.variance"]

    def logits(self, frames: Tensor, splices: Splices, depth: int) -> Tensor:
        """(time with the whole context, chunks, dim) to (time x chunks, scenes)."""
        before, after = context_of(splices[depth:])  # of the layers yet to come
        hidden = frames[before : len(frames) - after].to(self.device, non_blocking=True)
        for number, offsets in enumerate(splices[:depth], 1):
            weight, bias = (part.to(self.dtype) for part in self.affine(f"layer{number}"))
            hidden = layer(hidden, offsets, weight, bias, self.options.pnorm_output_dim)
            # The first minibatches count equally, so the initial statistics leave no trace.
            self.steps[number] += 1
            momentum = max(self.options.batch_norm_momentum, 1 / self.steps[number])
            hidden = batch_norm(
                hidden.flatten(0, 1),
                *self.statistics(number),
                training=True,
                momentum=momentum,
                eps=EPSILON,
            ).view_as(hidden)
        return linear(hidden.flatten(0, 1).float(), *self.affine(f"output{depth}"))

    def update(self, loss: Tensor, learning_rate: float, weight_decay: float) -> None:
        """One AdamW step on every parameter that the loss depends on."""
        loss.backward()
        names = [name for name in self.learnt if self.tensors[name].grad is not None]
        parameters = [self.tensors[name] for name in names]
        # The function works on our tensors in place, so that `state` is a whole checkpoint.
        # Unlike the class, it does not take a second to import torch's compiler.
        with torch.no_grad():
            adamw(
                parameters,
                [parameter.grad for parameter in parameters],
                **{
                    key: [self.tensors[f"{n}.{part}"] for n in names]
                    for part, key in ADAM_STATE.items()
                },
                max_exp_avg_sqs=[],
                fused=True,
                amsgrad=False,
                beta1=self.options.adam_beta1,
                beta2=self.options.adam_beta2,
                lr=learning_rate,
                weight_decay=weight_decay,
                eps=1e-8,
                maximize=False,
            )
        for parameter in parameters:
            parameter.grad = None

    @torch.no_grad()
    def plain_weights(self) -> Weights:
        """The paper's network: each batch norm is folded into the affine map after it."""
        layers = len(self.options.offsets)
        members = self.options.pnorm_input_dim // self.options.pnorm_output_dim
        plain = {name: value for name, value in self.tensors.items() if name.startswith("input.")}
        for below in range(layers + 1):
            name = "output" if below == layers else f"layer{below + 1}"
            weight, bias = self.affine(f"output{layers}" if below == layers else name)
            if below:
                mean, variance = self.statistics(below)
                copies = weight.shape[1] // len(mean)
                weight = weight * (variance + EPSILON).rsqrt().repeat(copies)
                bias = bias - weight @ mean.repeat(copies)
            if below < layers:
                weight, bias = interleave(weight, members), interleave(bias, members)
            plain |= {f"{name}.weight": weight, f"{name}.bias": bias}
        return {name: value.cpu().numpy().copy() for name, value in plain.items()}


def train_epoch(learner: Learner, minibatches: Minibatches, epoch: int, seed: int) -> list[float]:
    """Make each of the epoch's frames a target once. Returns a value for each of CURVES."""
    options, count = learner.options, len(minibatches)
    epochs = count_epochs(options, count)
    steps = epochs * count
    gentleness = gentleness_of(options, steps)
    title = f"Epoch {epoch + 1} of {epochs}"
    # Seeded afresh, so that a checkpoint needs no generator's state.
    rng = np.random.default_rng([seed, epoch + 1])
    total_loss, correct = torch.zeros(2, dtype=torch.float64, device=learner.device)
    for number, (frames, targets) in enumerate(minibatches.epoch(rng), 1):
        step = epoch * count + number
        depth = depth_at(options, step / steps)
        logits = learner.logits(frames, minibatches.splices, depth)
        targets = targets.flatten().to(learner.device, non_blocking=True)
        loss = cross_entropy(
            logits,
            targets,
            ignore_index=NO_TARGET,
            reduction="sum",
            label_smoothing=options.label_smoothing,
        )
        learning_rate = gentleness * learning_rate_at(options, (step - 0.5) / steps)
        mean_loss = loss * count / minibatches.num_targets
        learner.update(mean_loss, learning_rate, gentleness * options.weight_decay)
        total_loss += loss.detach()
        correct += (logits.argmax(1) == targets).sum()
        if number % REPORT_STEPS == 0 or number == count:
            require(
                total_loss.isfinite(),
                f"{title}: the loss is not finite. Check the features, or lower --learning-rate",
            )
            if number < count:
                log.info("%s: %d %% done", title, 100 * number // count)
    curves = [total.item() / minibatches.num_targets for total in (total_loss, 100 * correct)]
    log.info("%s: %d layers, loss %.3f, %.1f %% of frames right", title, depth, *curves)
    return curves


def train(options: TdnnOptions, examples: Examples, run: Run) -> Trained:
    device, dtype = open_device(run.device)
    state = dict(run.checkpoint or initial_state(options, examples, run.seed))
    curves = state.pop("curves")
    learner = Learner(options, state, device, dtype)
    minibatches = Minibatches(
        options, examples, lambda frames: transform_input(frames, state).to(dtype)
    )
    log.info("Training on %s in %s, %d minibatches an epoch", device, dtype, len(minibatches))
    for epoch in range(len(curves), count_epochs(options, len(minibatches))):
        curves = np.vstack([curves, train_epoch(learner, minibatches, epoch, run.seed)])
        run.save_checkpoint(learner.state() | {"curves": curves})
    return Trained(learner.plain_weights(), dict(zip(CURVES, curves.T.tolist())), [])
