"""Files to classify, in sections that several workers can hear at once.

The sections depend on the audio and the model alone, so the number of workers changes no answer.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from sonoscene.arrays import Array
from sonoscene.audio.folders import find_audio
from sonoscene.audio.sources import Source
from sonoscene.errors import InputError
from sonoscene.pipeline.workers import Workers

SECTION_SECONDS = 60
SHARES_PER_WORKER = 32  # of one file at most, as each opens it anew

File = str | Path | IO[bytes]


class Assessment(NamedTuple):
    """What a model makes of some audio."""

    means: Array | None  # of each scene's evidence, and last of the familiarity; None for silence
    frames: int
    seconds: float  # of sound
    span: range = range(0)
    warnings: tuple[str, ...] = ()


Outcome = list[Assessment] | InputError


class Share(NamedTuple):
    """One of `total` runs of a file's sections."""

    file: File
    number: int
    total: int


def cut_sections(source: Source, piece_seconds: float) -> list[range]:
    """Each is a whole number of pieces, but for the last."""
    piece = max(round(piece_seconds * source.rate), 1)
    return list(source.spans_of(piece * max(round(SECTION_SECONDS / piece_seconds), 1)))


def assess_whole(
    source: Source, assess: Callable[[Source, range], Assessment], piece_seconds: float
) -> list[Assessment]:
    sections = [assess(source, span) for span in cut_sections(source, piece_seconds)]
    return join_scraps(sections, partial(assess, source), piece_seconds)


def join_scraps(
    sections: list[Assessment], assess: Callable[[range], Assessment], piece_seconds: float
) -> list[Assessment]:
    """Under half a piece of sound, as a gate leaves, is heard again with its neighbours."""

    def is_sparse(section: Assessment) -> bool:
        return section.seconds < piece_seconds / 2

    runs = [sections[:1]]
    for section in sections[1:]:
        if is_sparse(section) or all(map(is_sparse, runs[-1])):
            runs[-1].append(section)
        else:
            runs.append([section])
    assessments = []
    for run in runs:
        if len(run) > 1 and any(section.seconds and is_sparse(section) for section in run):
            assessments.append(assess(range(run[0].span.start, run[-1].span.stop)))
        else:
            assessments += run
    return assessments


@dataclass
class FileAssessor:
    open: Callable[[File], AbstractContextManager[Source]]
    assess: Callable[[Source, range], Assessment]
    piece_seconds: float
    workers: Workers

    def outcomes(self, files: Iterable[File]) -> Generator[tuple[File, Outcome], None, None]:
        shares = (share for file in files for share in self.shares_of(file))
        with closing(self.workers.map(self.assess_share, shares)) as results:
            for share, first in results:
                others = [own for _, own in islice(results, share.total - 1)]
                yield share.file, self.joined(share.file, [first, *others]) if others else first

    def shares_of(self, file: File) -> list[Share]:
        total = 1
        if self.workers.number > 1 and isinstance(file, str | Path):
            with suppress(InputError), self.open(file) as source:
                most = self.workers.number * (1 if source.lossy else SHARES_PER_WORKER)
                total = min(len(cut_sections(source, self.piece_seconds)), most)
        return [Share(file, number, total) for number in range(total)]

    def assess_share(self, share: Share) -> tuple[Share, Outcome]:
        try:
            with self.open(share.file) as source:
                if share.total == 1:  # scraps are joined here, as a file object opens only once
                    return share, assess_whole(source, self.assess, self.piece_seconds)
                sections = cut_sections(source, self.piece_seconds)
                start, stop = (len(sections) * (share.number + n) // share.total for n in (0, 1))
                if source.lossy:  # seeking would give other samples, and hide a hole in the file
                    deque(source.blocks(range(sections[start].start), 1), maxlen=0)
                return share, [self.assess(source, span) for span in sections[start:stop]]
        except InputError as error:
            return share, error

    def joined(self, file: File, outcomes: list[Outcome]) -> Outcome:
        def assess(span: range) -> Assessment:
            with self.open(file) as source:
                return self.assess(source, span)

        sections = []
        for outcome in outcomes:
            if isinstance(outcome, InputError):
                return outcome
            sections += outcome
        try:
            return join_scraps(sections, assess, self.piece_seconds)
        except InputError as error:
            return error


def each_file(files: File | Iterable[File]) -> Iterator[Path | IO[bytes]]:
    if isinstance(files, str | Path):
        # A folder without audio is passed on, to be named as a fault.
        yield from (Path(files).is_dir() and find_audio(Path(files))) or [Path(files)]
    elif hasattr(files, "read"):
        yield files  # type: ignore[misc]
    else:
        for file in files:
            yield from each_file(file)
