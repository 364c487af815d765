"""Several data directories as one."""

import logging
from pathlib import Path

from sonoscene.datadir import OF_FEATURES, TABLES, DataDir
from sonoscene.errors import require
from sonoscene.feature_store import StoredFeatures
from sonoscene.tables import Table

log = logging.getLogger(__name__)


def combine(sets: list[DataDir]) -> DataDir:
    """Keep the lists that all of the directories have."""
    if any("segments" in data.tables for data in sets):
        sets = [with_default(d, "segments", "{} 0 -1") for d in sets]
    if any("utt2uniq" in data.tables for data in sets):
        sets = [with_default(d, "utt2uniq", "{}") for d in sets]
    combined = DataDir(Path("the combination"), {})
    for name in TABLES:
        lacking = [data.path for data in sets if name not in data.tables]
        if lacking and name != "reco2layout":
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
        documents = [data.documents.get("feats.json") for data in sets]
        for data, document in zip(sets, documents):
            require(
                document == documents[0], f"{data.path}: has other features than {sets[0].path}"
            )
        combined.documents |= {"feats.json": documents[0]} if documents[0] else {}
        StoredFeatures(combined)
    else:
        combined = combined.changed({}, without=OF_FEATURES)
    if any(data.corpus.get("simulated") for data in sets):
        combined.documents["corpus.json"] = {"simulated": True}
    combined.check()
    return combined


def with_default(data: DataDir, name: str, value: str) -> DataDir:
    table = data.get(name) or {key: value.format(key) for key in data.utterances}
    return data.changed({name: table})
