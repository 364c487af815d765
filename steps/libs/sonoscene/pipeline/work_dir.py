"""Holding a work directory for one run at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from sonoscene.errors import require
from sonoscene.ownership import claim
from sonoscene.pipeline.experiment import Experiment
from sonoscene.pipeline.migration import migrate
from sonoscene.text import read_text
from sonoscene.writing import write_text

KIND = ".sonoscene-kind"


@contextmanager
def hold_work_dir(experiment: Experiment, demo: bool) -> Iterator[None]:
    """A demo and a real run never share one. An earlier release's is taken over."""
    work, kind = experiment.work, "a demo" if demo else "a real run"
    with claim(work, [KIND]):
        used = (work / KIND).exists() and any((work / name).exists() for name in ("corpus", "data"))
        earlier = read_text(work / KIND) if used else kind
        require(earlier == kind, f"{work} holds {earlier}, so {kind} needs another --work-dir")
        write_text(work / KIND, kind)
        migrate(replace(experiment))  # a copy, since the lists that it reads may be made anew
        yield
