"""Which tiers of pooled features may be learnt from, so that a format cannot stand for a label."""

from typing import NamedTuple

import numpy as np

from sonoscene.arrays import Array
from sonoscene.association import stands_out
from sonoscene.errors import require
from sonoscene.models.base import Examples, Tiers

# A few poor files must not cost all the others a tier, unless they go with a scene.
MIN_SHARE, MIN_SCENE_SHARE = 0.8, 0.45  # of the audio, with each location counting once
WHOLE = 0.9  # of a location's rows; a few short or quiet ones may seem to lack any tier
MAX_GAP = 0.35  # between a scene's share of locations that lack it, and the others'


class SharedTiers(NamedTuple):
    used: Tiers
    unused_columns: list[int]
    notes: list[str]


def shared_tiers(examples: Examples) -> SharedTiers:
    """The tiers that the training files of all scenes have alike."""
    spans = [span for tiers in examples.tiers.values() for span in tiers.values()]
    if not spans:
        return SharedTiers({}, [], [])
    (scenes, _), visits = np.unique(
        [examples.labels, examples.locations], axis=1, return_inverse=True
    )
    filled = np.zeros((len(scenes), len(spans)))
    edges = np.array([(span.start, span.stop) for span in spans])
    for index, visit in enumerate(visits.ravel()):
        nonzero = np.zeros((examples.lengths[index], examples.dim + 1), bool)
        np.not_equal(examples[index], 0, out=nonzero[:, :-1])
        # Every second result is of the columns between two tiers.
        filled[visit] += np.logical_or.reduceat(nonzero, edges.ravel(), axis=1)[:, ::2].sum(axis=0)
    shares = iter((filled / np.bincount(visits.ravel(), examples.lengths)[:, None]).T)
    used: Tiers = {}
    partial, unused = [], list[int]()
    for kind, tiers in examples.tiers.items():
        complete = True  # a tier is of no use without those before it
        for (name, span), by_location in zip(tiers.items(), shares):
            complete = complete and is_shared(by_location, scenes)
            if complete:
                used.setdefault(kind, {})[name] = span
                continue
            unused += range(span.start, span.stop)
            if by_location.any():
                partial.append(name)
    require(used, "the training files have no features in common; is a sample rate too low?")
    names = [name for tiers in used.values() for name in tiers]
    notes = [f"Trained on what the files of all scenes have: {'; '.join(names)}."]
    if partial:
        notes.append(f"Left out, because only some training files have it: {'; '.join(partial)}.")
    return SharedTiers(used, unused, notes)


def is_shared(shares: Array, scenes: Array) -> bool:
    """From each location's share of rows that have a tier, and its scene."""
    by_scene = [scenes == scene for scene in np.unique(scenes)]
    return shares.mean() >= MIN_SHARE and all(
        shares[own].mean() >= MIN_SCENE_SHARE and not stands_out(shares < WHOLE, own, MAX_GAP)
        for own in by_scene
    )
