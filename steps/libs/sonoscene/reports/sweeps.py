"""A sweep's runs, summed up over their seeds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sonoscene.reports.outcomes import Outcomes
from sonoscene.reports.page import PageTable
from sonoscene.reports.result_tables import percent, table_of
from sonoscene.reports.statistics import Estimate, difference_interval

Variants = Mapping[str, Sequence[str]]


class Summary(NamedTuple):
    """Accuracies over the seeds, as shares from 0 to 1."""

    system: str
    seeds: int
    mean: float
    sd: float | None
    least: float
    most: float
    log_loss: float
    difference_sd: float | None  # seed by seed
    difference: Estimate  # from the first system, location by location


def summaries(outcomes: Outcomes, variants: Variants) -> Iterator[Summary]:
    columns = [[outcomes.systems.index(run) for run in runs] for runs in variants.values()]
    first = outcomes.correct[:, columns[0]]
    for variant, own in zip(variants, columns):
        hits = outcomes.correct[:, own]
        accuracies, several = hits.mean(axis=0), len(own) > 1
        difference = difference_interval(hits.mean(axis=1), first.mean(axis=1), outcomes.locations)
        yield Summary(
            variant,
            len(own),
            accuracies.mean(),
            accuracies.std(ddof=1) if several else None,
            accuracies.min(),
            accuracies.max(),
            outcomes.losses[:, own].mean(),
            (accuracies - first.mean(axis=0)).std(ddof=1) if several else None,
            Estimate(0.0, 0.0, 0.0) if own == columns[0] else difference,
        )


def table(outcomes: Outcomes, variants: Variants) -> PageTable:
    def points(share: float | None) -> str:
        return "" if share is None else f"{100 * share:.1f}"

    first, *rest = rows = list(summaries(outcomes, variants))
    columns = {
        "system": [one.system for one in rows],
        "mean accuracy, %": [points(one.mean) for one in rows],
        "SD": [points(one.sd) for one in rows],
        "range": [f"{points(o.least)} to {points(o.most)}" if o.seeds > 1 else "" for o in rows],
        "log loss": [f"{one.log_loss:.3f}" for one in rows],
        "less the first, points": ["", *(percent(one.difference, "+") for one in rest)],
        "SD of that": ["", *(points(one.difference_sd) for one in rest)],
    }
    note = (
        f"Each row has {first.seeds} seed(s). The differences are paired: by seed for their "
        f"standard deviation (SD), and by {outcomes.units} for the 95 % interval in brackets. "
    )
    if outcomes.is_held_out:
        return table_of("The sweep on the test set", columns, note + "Do not choose by this table.")
    advice = "The figure of a value that you choose by this table is a little optimistic."
    return table_of("The sweep in cross-validation", columns, note + advice)
