"""Several data directories as one."""

import logging
from pathlib import Path

from sonoscene.data.datadir import OF_FEATURES, SPARSE, TABLES, DataDir
from sonoscene.data.feature_store import StoredFeatures
from sonoscene.data.fixing import with_stated_ends
from sonoscene.data.tables import Table
from sonoscene.errors import require
from sonoscene.pipeline import columns

log = logging.getLogger(__name__)


def combine(sets: list[DataDir]) -> DataDir:
    """Keep the lists that all of the directories have."""
    if any("segments" in data.tables for data in sets):
        sets = [with_stated_ends(with_default(d, "segments", "{} 0 -1")) for d in sets]
    if any("utt2uniq" in data.tables for data in sets):
        sets = [with_default(d, "utt2uniq", "{}") for d in sets]
    combined = DataDir(Path("the combination"), {})
    for name in TABLES:
        lacking = [data.path for data in sets if name not in data.tables]
        if lacking and name not in SPARSE:
            if len(lacking) < len(sets):
                log.info("leaving out %s, which %s lacks", name, lacking[0])
            continue
        table = Table(combined.path / name)
        for own in (data.get(name) for data in sets):
            for key, value in own.items():
                same = table.setdefault(key, value) == value
                require(same, f"{own.where(key)}: {key} is something else in an earlier directory")
        combined.tables[name] = table
    if "feats.scp" in combined.tables:
        parts = columns.parts_of(sets[0])
        for data in sets[1:]:
            difference = columns.difference(columns.parts_of(data), parts)
            require(not difference, f"{data.path}: has other features than {sets[0].path}")
        if parts:
            combined.documents["feats.json"] = sets[0].documents["feats.json"]
        StoredFeatures(combined)  # checks that they have one width
    else:
        combined = combined.changed({}, without=OF_FEATURES)
    if any(data.corpus.get("simulated") for data in sets):
        combined.documents["corpus.json"] = {"simulated": True}
    combined.validate()
    return combined


def with_default(data: DataDir, name: str, value: str) -> DataDir:
    table = data.get(name) or {key: value.format(key) for key in data.utterances}
    return data.changed({name: table})
