"""The tables of a recipe's results. Published figures come from the data's corpus.json."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from sonoscene.data.datadir import NO_SCENE
from sonoscene.reports.outcomes import Outcomes
from sonoscene.reports.page import PageTable
from sonoscene.reports.statistics import Estimate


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
    columns["log loss"] = [f"{loss:.3f}" for loss in outcomes.losses.mean(axis=0)]
    errors = map(outcomes.calibration_error, systems)
    columns["confidence gap"] = ["" if error is None else f"{error:.3f}" for error in errors]
    note = f"In brackets are 95 % intervals over the {outcomes.num_locations} {outcomes.units}"
    note += ", as their locations are unknown. " if corpus.get("locations_unknown") else ". "
    note += (
        "Balanced accuracy is the mean over scenes. Log loss is 0 for sure, right answers, and "
        f"{np.log(len(outcomes.decoded[systems[0]].scenes)):.2f} for guessing."
    )
    if any(columns["confidence gap"]):
        note += " The confidence gap is how far its probabilities lie from how often it is right."
    if raw := [s for s in systems if not outcomes.decoded[s].has_fitted_probabilities]:
        note += (
            f" The probabilities of {', '.join(raw)} were not fitted, which raises the log loss."
        )
    if silent := int((outcomes.predicted == NO_SCENE).all(axis=1).sum()):
        note += f" {silent} segment(s) are all digital silence, get no scene and count as wrong."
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


def by_scene(outcomes: Outcomes, title: str, untested: Sequence[str] = ()) -> PageTable:
    columns = {"scene": [*outcomes.scenes, *untested]}
    for system, estimates in zip(outcomes.systems, zip(*outcomes.scene_accuracy)):
        columns[system] = [*map(percent, estimates), *["not tested"] * len(untested)]
        columns[f"{system}, published"] = [
            published(outcomes, system, "scenes", scene) for scene in columns["scene"]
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
        note = "Rows are true scenes and columns are answers, in % of the row."
        tables.append(
            PageTable(f"Confusions of {system}", ["scene", *answers], rows, note, "matrix")
        )
    return tables


def breakdowns(outcomes: Outcomes, place: str) -> list[PageTable]:
    """A table for each further column of the labels."""
    tables = []
    for name, groups in outcomes.breakdowns.items():
        columns = {f"by {name}": list(groups), "segments": [str(m.sum()) for m in groups.values()]}
        estimates = zip(*map(outcomes.accuracy_on, groups.values()))
        for system, own, losses in zip(outcomes.systems, estimates, outcomes.losses.T):
            columns[f"{system}, %"] = list(map(percent, own))
            columns[f"{system}, log loss"] = [f"{losses[m].mean():.3f}" for m in groups.values()]
        tables.append(table_of(f"Accuracy by {name}{place}", columns))
    return tables
