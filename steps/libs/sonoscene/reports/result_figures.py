"""The papers' figures, redrawn from a run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sonoscene.features.base import FilterBank
from sonoscene.reports.drawing import colour, picture
from sonoscene.reports.outcomes import Outcomes
from sonoscene.reports.page import PageTable, Picture, Section
from sonoscene.reports.result_tables import published

WIDTH = 6  # inches: text is still legible when this fills a phone


def accuracy_axes(names: Sequence[str], row_inches: float, extra: float) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH, extra + row_inches * len(names)))
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), [name[:30] for name in names])
    axes.set(xlim=(0, 101), ylim=(len(names) - 0.5, -0.5), xlabel="accuracy, %", axisbelow=True)
    axes.grid(axis="x", color="0.9")
    return figure, axes


def by_system(outcomes: Outcomes) -> Picture:
    figure, axes = accuracy_axes(outcomes.systems, 0.4, 1.1)
    value, low, high = 100 * np.array(outcomes.accuracy).T
    by_fold = 100 * np.array(outcomes.fold_accuracy)[..., 0]
    rows = np.arange(len(value))
    axes.barh(rows, value, 0.7, color=list(map(colour, range(len(rows)))), alpha=0.55)
    axes.hlines(rows - 0.1, low, high, "black", label="95 % interval")
    if not outcomes.is_held_out:
        ends = value - by_fold.std(axis=0), value + by_fold.std(axis=0)
        axes.hlines(rows + 0.15, *ends, "0.4", "dotted", label="± SD of folds")
    papers = [
        float(published(outcomes, system, "accuracy") or "nan") for system in outcomes.systems
    ]
    if np.isfinite(papers).any():
        axes.plot(papers, rows, "D", color="crimson", label="published")
    axes.axvline(100 / len(outcomes.scenes), color="0.4", linestyle="dashed", lw=1, label="chance")
    figure.legend(loc="outside upper center", ncols=4, fontsize=9)
    return picture("Accuracy by system", figure)


def grouped(title: str, outcomes: Outcomes, names: Sequence[str], estimates: Any) -> Picture:
    """A bar for each system in each group, from (groups, systems) estimates."""
    count = len(outcomes.systems)
    figure, axes = accuracy_axes(names, 0.16 + 0.08 * count, 1.0 + 0.2 * (count // 3))
    for number, (value, low, high) in enumerate(100 * np.transpose(estimates, (1, 2, 0))):
        rows = np.arange(len(names)) + 0.8 * ((number + 0.5) / count - 0.5)
        axes.barh(rows, value, 0.8 / count, color=colour(number), label=outcomes.systems[number])
        axes.hlines(rows, low, high, "0.15", lw=0.6)
    figure.legend(loc="outside upper center", ncols=3, fontsize=9)
    return picture(title, figure, "Lines are 95 % intervals.")


def training_curves(curves: Mapping[str, Mapping[str, Mapping[str, list[float]]]]) -> list[Picture]:
    """From system -> model -> quantity -> values: a figure for each quantity."""
    pictures = []
    quantities = {name: None for own in curves.values() for one in own.values() for name in one}
    for quantity in quantities:
        figure = Figure((WIDTH, 3.2))
        axes = figure.subplots()
        for number, (system, models) in enumerate(curves.items()):
            for index, values in enumerate(
                one[quantity] for one in models.values() if quantity in one
            ):
                steps, label = np.arange(len(values)) + 1, None if index else system
                axes.plot(steps, values, ".-", color=colour(number), lw=1, ms=2, label=label)
        name, _, step = quantity.partition(", by ")
        axes.set(ylabel=name, xlabel=step)
        axes.locator_params(axis="x", integer=True)
        figure.legend(loc="outside upper center", ncols=3, fontsize=9)
        note = "On the training data, with a line for each fold's model and for the final one."
        pictures.append(picture(f"Training: {quantity}", figure, note))
    return pictures


def filter_bank(bank: FilterBank) -> list[Section]:
    """The responses, and how they measure against any nominal centres and bandwidths."""
    figure = Figure((WIDTH, 3))
    axes = figure.subplots()
    measured = []
    for number, (hz, gain) in enumerate(bank.responses):
        level = 20 * np.log10(gain / gain.max() + 1e-9)
        axes.plot(hz, level, color=colour(number % 5), lw=1)
        measured.append((hz[gain.argmax()], np.count_nonzero(level > -3) * (hz[1] - hz[0])))
    top = max(hz[-1] for hz, _ in bank.responses)
    axes.set(xlabel=bank.axis, ylabel="gain, dB", ylim=(-40, 2), xlim=(0, top))
    header = ["filter", "centre", "bandwidth", "measured centre", "measured bandwidth"]
    rows = [
        [str(number), *(f"{value:.2f}" for value in (*nominal, *found))]
        for number, (nominal, found) in enumerate(zip(bank.nominal, measured))
    ]
    return [picture(bank.title, figure, bank.note), PageTable(f"{bank.title}, Hz", header, rows)]
