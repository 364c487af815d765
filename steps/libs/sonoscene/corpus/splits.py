"""A fixed split into rows to train on and rows to test."""

from collections.abc import Sequence

from sonoscene.corpus.recordings import Recording
from sonoscene.errors import require, require_none


def require_fair_split(trained: Sequence[Recording], tested: Sequence[Recording]) -> None:
    require(trained, f"{tested[0].where}: every row is a test row; to test a model, use score.py")
    places, scenes = {one.location: one for one in trained}, {one.scene for one in trained}
    faults = {}
    for one in tested:
        if other := places.get(one.location):
            faults[one.location] = (
                f"{one.where}: the location {one.location} is on both sides of the split: it is "
                f"tested here, and trained on at {other.where}"
            )
    for one in (one for one in tested if one.scene not in scenes):
        faults[f"scene {one.scene}"] = f"{one.where}: no train row has the scene {one.scene!r}"
    require_none(list(faults.values()))
