"""The tables of a recipe's results. Published figures come from the data's corpus.json."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from sonoscene.audio.files import is_pipe
from sonoscene.data.datadir import NO_SCENE
from sonoscene.reports.outcomes import Outcomes
from sonoscene.reports.page import PageTable
from sonoscene.reports.records import predictions_of
from sonoscene.reports.statistics import Estimate

MISTAKES_SHOWN = 10


def percent(estimate: Estimate, sign: str = "") -> str:
    value, low, high = (f"{100 * number:{sign}.1f}" for number in estimate)
    return f"{value} ({low} to {high})"


def published(outcomes: Outcomes, system: str, *keys: str) -> str:
    found: Any = outcomes.data.corpus.get("published", {}).get(system, {})
    for key in keys:
        found = found.get(key, {})
    return f"{found:g}" if found else ""


def table_of(title: str, columns: Mapping[str, Sequence[str]], note: str = "") -> PageTable:
    """A table of those columns that hold anything."""
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return PageTable(title, list(filled), list(zip(*filled.values())), note)


def accuracy(outcomes: Outcomes, title: str) -> PageTable:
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
    errors = map(outcomes.calibration_error, systems)
    columns["calibration error"] = ["" if error is None else f"{error:.3f}" for error in errors]
    units = "locations"
    if corpus.get("locations_unknown"):
        units = "clips, as their locations are unknown"
    note = (
        f"In brackets are 95 % intervals over the {outcomes.num_locations} {units}. "
        "Balanced accuracy is the mean over scenes."
    )
    if silent := int((outcomes.predicted == NO_SCENE).all(axis=1).sum()):
        note += f" {silent} utterance(s) are all digital silence, get no scene and count as wrong."
    return table_of(title, columns, note)


def by_fold(outcomes: Outcomes) -> PageTable:
    columns = {"system": outcomes.systems}
    for fold, estimates in zip(outcomes.fold_names, outcomes.fold_accuracy):
        columns[f"fold {fold}"] = list(map(percent, estimates))
    papers = outcomes.data.corpus.get("published", {})
    by_system = (papers.get(system, {}).get("folds", {}) for system in outcomes.systems)
    columns["published, by the authors' folds"] = [
        ", ".join(f"{value:g}" for value in folds.values()) for folds in by_system
    ]
    return table_of("Accuracy by fold, %", columns)


def by_scene(outcomes: Outcomes, title: str) -> PageTable:
    columns = {"scene": outcomes.scenes}
    for system, estimates in zip(outcomes.systems, zip(*outcomes.scene_accuracy)):
        columns[system] = list(map(percent, estimates))
        columns[f"{system}, published"] = [
            published(outcomes, system, "scenes", scene) for scene in outcomes.scenes
        ]
    return table_of(title, columns)


def pairs(outcomes: Outcomes, title: str) -> PageTable:
    ranked = np.argsort(-outcomes.correct.mean(axis=0), kind="stable")
    rows = []
    for one, other in combinations(ranked, 2):
        gap = outcomes.difference(one, other)
        names = f"{outcomes.systems[one]} − {outcomes.systems[other]}"
        rows.append([names, percent(gap, "+"), "yes" if gap.low > 0 else "no"])
    note = "The two are compared location by location. No allowance is made for many pairs."
    return PageTable(title, ["pair", "difference, points", "interval above 0"], rows, note)


def confusions(outcomes: Outcomes) -> list[PageTable]:
    tables = []
    for number, system in enumerate(outcomes.systems):
        answers, shares = outcomes.confusion(number)
        rows = [
            [scene, *(f"{100 * x:.0f}" for x in row)] for scene, row in zip(outcomes.scenes, shares)
        ]
        note = "Rows are true scenes and columns are answers, in % of the row, over all folds."
        tables.append(
            PageTable(f"Confusions of {system}", ["scene", *answers], rows, note, "matrix")
        )
    return tables


def mistakes(outcomes: Outcomes, system: str, temperature: float) -> PageTable:
    wrong = [p for p in predictions_of(outcomes, system, temperature) if p.answer != p.scene]
    rows = [
        [
            one.utterance if is_pipe(one.file) else str(Path(*Path(one.file).parts[-2:])),
            "whole"
            if one.end is None and not one.start
            else f"{clock(one.start)}–{clock(one.end)}",
            one.scene,
            one.answer,
            f"{one.probability:.2f}",
        ]
        for one in sorted(wrong, key=lambda one: -one.probability)[:MISTAKES_SHOWN]
    ]
    header = ["file", "time", "scene", "answer", "probability"]
    return PageTable(f"The most confident mistakes of {system}", header, rows, kind="text")


def clock(seconds: float | None) -> str:
    return "end" if seconds is None else "{}:{:02d}".format(*divmod(round(seconds), 60))
