"""The tables of a recipe's results. Published figures come from the data's corpus.json."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from sonoscene import audio, statistics
from sonoscene.datadir import NO_SCENE
from sonoscene.reports.outcomes import Outcomes
from sonoscene.reports.page import Table
from sonoscene.statistics import Estimate

MISTAKES_SHOWN = 10


def percent(estimate: Estimate, sign: str = "") -> str:
    value, low, high = (f"{100 * number:{sign}.1f}" for number in estimate)
    return f"{value} ({low} to {high})"


def published(outcomes: Outcomes, system: str, *keys: str) -> str:
    found: Any = outcomes.data.corpus.get("published", {}).get(system, {})
    for key in keys:
        found = found.get(key, {})
    return f"{found:g}" if found else ""


def table_of(title: str, columns: Mapping[str, Sequence[str]], note: str = "") -> Table:
    """A table of those columns that hold anything."""
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return Table(title, list(filled), list(zip(*filled.values())), note)


def accuracy(outcomes: Outcomes, title: str) -> Table:
    systems, corpus = outcomes.systems, outcomes.data.corpus
    columns = {
        "system": systems,
        "accuracy, %": list(map(percent, outcomes.accuracy)),
        "published": [published(outcomes, system, "accuracy") for system in systems],
        "balanced, %": list(map(percent, outcomes.balanced_accuracy)),
    }
    if corpus.get("also_without") in outcomes.scenes:
        rest = outcomes.accuracy_on(outcomes.labels != corpus["also_without"])
        name = f"without {corpus['also_without']}"
        columns[f"{name}, %"] = list(map(percent, rest))
        columns[f"published {name}"] = [published(outcomes, s, "without") for s in systems]
    columns["calibration error"] = [
        f"{statistics.calibration_error(outcomes.confidences(system), correct):.3f}"
        if outcomes.decoded[system].calibrated
        else ""
        for system, correct in zip(systems, outcomes.correct.T)
    ]
    units = (
        "clips, as their locations are unknown" if corpus.get("locations_unknown") else "locations"
    )
    note = (
        f"In brackets are 95 % intervals, from resampling the {outcomes.num_locations} {units}. "
        "Balanced accuracy is the mean over scenes."
    )
    if silent := int((outcomes.predicted == NO_SCENE).all(axis=1).sum()):
        note += f" {silent} utterance(s) are all digital silence, get no scene and count as wrong."
    return table_of(title, columns, note)


def by_fold(outcomes: Outcomes) -> Table:
    columns = {"system": outcomes.systems}
    for fold, estimates in zip(outcomes.fold_names, outcomes.fold_accuracy):
        columns[f"fold {fold}"] = list(map(percent, estimates))
    columns["published, by the authors' folds"] = [
        ", ".join(filter(None, (published(outcomes, s, "folds", fold) for fold in "1234")))
        for s in outcomes.systems
    ]
    return table_of("Accuracy by fold, %", columns)


def by_scene(outcomes: Outcomes, title: str) -> Table:
    columns = {"scene": outcomes.scenes}
    for system, estimates in zip(outcomes.systems, zip(*outcomes.scene_accuracy)):
        columns[system] = list(map(percent, estimates))
        columns[f"{system}, published"] = [
            published(outcomes, system, "scenes", scene) for scene in outcomes.scenes
        ]
    return table_of(title, columns)


def pairs(outcomes: Outcomes, title: str) -> Table:
    ranked = np.argsort(-outcomes.overall[0], kind="stable")
    rows = []
    for one, other in combinations(ranked, 2):
        gap = outcomes.difference(one, other)
        names = f"{outcomes.systems[one]} − {outcomes.systems[other]}"
        rows.append([names, percent(gap, "+"), "yes" if gap.low > 0 else "no"])
    note = "Both systems are scored on the same resamples. No allowance is made for many pairs."
    return Table(title, ["pair", "difference, points", "interval above 0"], rows, note)


def confusions(outcomes: Outcomes) -> list[Table]:
    tables = []
    for number, system in enumerate(outcomes.systems):
        answers, shares = outcomes.confusion(number)
        rows = [
            [scene, *(f"{100 * x:.0f}" for x in row)] for scene, row in zip(outcomes.scenes, shares)
        ]
        note = "Rows are true scenes and columns are answers, in % of the row, over all folds."
        tables.append(Table(f"Confusions of {system}", ["scene", *answers], rows, note, "matrix"))
    return tables


def mistakes(outcomes: Outcomes, system: str, temperature: float) -> Table:
    column, data = outcomes.systems.index(system), outcomes.data
    confidences = outcomes.confidences(system, temperature)
    wrong = [
        row for row in np.argsort(-confidences, kind="stable") if not outcomes.correct[row, column]
    ]
    rows = []
    for row in wrong[:MISTAKES_SHOWN]:
        recording, start, end = data.segments[outcomes.listed[row]]
        entry = data["wav.scp"][recording]
        rows.append(
            [
                recording if audio.is_pipe(entry) else str(Path(*Path(entry).parts[-2:])),
                "whole" if end is None and not start else f"{clock(start)}–{clock(end)}",
                outcomes.labels[row],
                outcomes.predicted[row, column],
                f"{confidences[row]:.2f}",
            ]
        )
    header = ["file", "time", "scene", "answer", "probability"]
    return Table(f"The most confident mistakes of {system}", header, rows, kind="text")


def clock(seconds: float | None) -> str:
    return "end" if seconds is None else "{}:{:02d}".format(*divmod(round(seconds), 60))
