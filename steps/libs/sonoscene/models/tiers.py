"""Which tiers of pooled features may be learnt from, so that a format cannot stand for a label."""

from typing import NamedTuple

import numpy as np

from sonoscene.errors import require
from sonoscene.models.base import Examples, Tiers

MIN_SHARE = 0.95  # of every scene's rows: a microphone that fails once must not cost the tier


class SharedTiers(NamedTuple):
    used: Tiers
    unused_columns: list[int]
    notes: list[str]


def shared_tiers(examples: Examples) -> SharedTiers:
    """The tiers that the training files of all scenes have."""
    spans = [span for tiers in examples.tiers.values() for span in tiers.values()]
    if not spans:
        return SharedTiers({}, [], [])
    filled = np.zeros((examples.labels.max() + 1, len(spans)))
    for index, scene in enumerate(examples.labels):
        rows = examples[index]
        filled[scene] += [rows[:, span].any(axis=1).sum() for span in spans]
    shares = iter((filled / np.bincount(examples.labels, examples.lengths)[:, None]).T)
    used: Tiers = {}
    partial, unused = [], list[int]()
    for kind, tiers in examples.tiers.items():
        complete = True  # a tier is of no use without those before it
        for (name, span), by_scene in zip(tiers.items(), shares):
            complete = complete and by_scene.min() >= MIN_SHARE
            if complete:
                used.setdefault(kind, {})[name] = span
                continue
            unused += range(span.start, span.stop)
            if by_scene.any():
                partial.append(name)
    require(used, "the training files have no features in common; is a sample rate too low?")
    names = [name for tiers in used.values() for name in tiers]
    notes = [f"Trained on what all training files have: {'; '.join(names)}."]
    if partial:
        notes.append(f"Left out, because only some training files have it: {'; '.join(partial)}.")
    return SharedTiers(used, unused, notes)
