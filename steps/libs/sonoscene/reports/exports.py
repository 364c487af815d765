"""The tables of results that programs and spreadsheets read."""

from collections.abc import Iterable, Iterator, Sequence

from sonoscene.reports import sweeps
from sonoscene.reports.findings import Findings
from sonoscene.reports.outcomes import Outcomes
from sonoscene.reports.records import SegmentPrediction, predictions_of
from sonoscene.text import csv_text, for_spreadsheet

Row = Sequence[object]


def tsv(header: Row, rows: Iterable[Row]) -> str:
    def cell(value: object) -> object:
        if isinstance(value, float):
            return f"{value:.9g}"
        return for_spreadsheet(value) if isinstance(value, str) else value

    return csv_text((map(cell, row) for part in ([header], rows) for row in part), "\t")


def set_name(outcomes: Outcomes) -> str:
    return "eval" if outcomes.is_held_out else "folds"


def results_tsv(findings: Findings) -> str:
    rows = []
    for column, system in enumerate(findings.models):
        for outcomes in findings.sets:
            for fold in outcomes.fold_names:
                correct = outcomes.correct[outcomes.folds[:, column] == fold, column]
                rows.append([system, fold, correct.sum(), len(correct)])
    return tsv(["system", "fold", "correct", "total"], rows)


def predictions_tsv(findings: Findings, system: str) -> str:
    rows = ([*one[1:], *probabilities] for one, probabilities in predictions_of(findings, system))
    return tsv([*SegmentPrediction._fields[1:], *findings.scenes], rows)


def breakdown_tsv(findings: Findings) -> str:
    def rows(outcomes: Outcomes) -> Iterator[Row]:
        columns = {
            "all": {"all": slice(None)},
            "scene": {scene: outcomes.labels == scene for scene in outcomes.scenes},
        } | outcomes.breakdowns
        for number, system in enumerate(outcomes.systems):
            for column, groups in columns.items():
                for value, chosen in groups.items():
                    correct = outcomes.correct[chosen, number]
                    figures = correct.sum(), len(correct), outcomes.losses[chosen, number].mean()
                    yield system, set_name(outcomes), column, value, *figures

    header = ["system", "set", "column", "value", "correct", "total", "log_loss"]
    return tsv(header, (row for outcomes in findings.sets for row in rows(outcomes)))


def sweep_tsv(findings: Findings) -> str | None:
    if not findings.is_sweep:
        return None
    rows = [
        [set_name(outcomes), *one[:-1], *one.difference]
        for outcomes in findings.sets
        for one in sweeps.summaries(outcomes, findings.variants)
    ]
    return tsv(["set", *sweeps.Summary._fields, "low", "high"], rows)
