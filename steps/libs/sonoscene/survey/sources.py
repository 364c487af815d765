"""How long each source of sound was heard, and how loud the site was meanwhile."""

from typing import NamedTuple

import numpy as np

from sonoscene.arrays import Array
from sonoscene.survey.periods import energy_mean

KINDS = {  # in the order of the feature type's scores
    "people": "human",
    "birds": "natural",
    "insects": "natural",
    "animals": "natural",
    "water": "natural",
    "wind": "natural",
    "road": "mechanical",
    "rail": "mechanical",
    "aircraft": "mechanical",
    "machinery": "mechanical",
    "music": "human",
    "alarms": "mechanical",
}
PRESENT = 0.2  # the score from which a source counts as heard


class SourceTotal(NamedTuple):
    """A row of sources.csv: of one source, or of all sources of a kind."""

    source: str
    kind: str
    seconds: float
    share: float  # of the surveyed time
    laeq: float  # of all sound in that time


def source_totals(scores: Array, lengths: Array, laeq: Array, measured: Array) -> list[SourceTotal]:
    """From a row for each window. Each kind comes first, and its sources follow."""

    def total(name: str, kind: str, heard: Array) -> SourceTotal:
        seconds, level = lengths[heard].sum(), energy_mean(laeq[heard], measured[heard])
        return SourceTotal(name, kind, float(seconds), float(seconds / lengths.sum()), float(level))

    present, totals = dict(zip(KINDS, (scores >= PRESENT).T)), []
    for kind in ("natural", "human", "mechanical"):
        own = [source for source in KINDS if KINDS[source] == kind]
        totals.append(total(kind, kind, np.any([present[source] for source in own], axis=0)))
        totals += [total(source, kind, present[source]) for source in own]
    return totals
