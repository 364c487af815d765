"""Files to classify, in sections that several workers can hear at once.

The sections depend on the audio and the model alone, so the number of workers changes no answer.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass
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
    warnings: tuple[str, ...] = ()


Outcome = list[Assessment] | InputError


class Share(NamedTuple):
    """One of `total` runs of a file's sections."""

    file: File
    number: int
    total: int


def cut_sections(source: Source, piece_seconds: float) -> list[range]:
    """Each is a whole number of pieces. The last takes in a remainder of under half a section."""
    piece = max(round(piece_seconds * source.rate), 1)
    size = piece * max(round(SECTION_SECONDS / piece_seconds), 1)
    starts = range(0, max(source.length - size // 2 + 1, 1), size)
    return list(map(range, starts, [*starts[1:], source.length]))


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
                outcomes = [first, *(own for _, own in islice(results, share.total - 1))]
                yield share.file, joined(outcomes)

    def shares_of(self, file: File) -> list[Share]:
        total = 1
        if self.workers.number > 1 and isinstance(file, str | Path):
            with suppress(InputError), self.open(file) as source:
                sections = cut_sections(source, self.piece_seconds)
                total = min(len(sections), SHARES_PER_WORKER * self.workers.number)
        return [Share(file, number, total) for number in range(total)]

    def assess_share(self, share: Share) -> tuple[Share, Outcome]:
        try:
            with self.open(share.file) as source:
                sections = cut_sections(source, self.piece_seconds)
                start, stop = (len(sections) * (share.number + n) // share.total for n in (0, 1))
                return share, [self.assess(source, span) for span in sections[start:stop]]
        except InputError as error:
            return share, error


def joined(outcomes: list[Outcome]) -> Outcome:
    assessments = []
    for outcome in outcomes:
        if isinstance(outcome, InputError):
            return outcome
        assessments += outcome
    return assessments


def each_file(files: File | Iterable[File]) -> Iterator[Path | IO[bytes]]:
    if isinstance(files, str | Path):
        # A folder without audio is passed on, to be named as a fault.
        yield from (Path(files).is_dir() and find_audio(Path(files))) or [Path(files)]
    elif hasattr(files, "read"):
        yield files  # type: ignore[misc]
    else:
        for file in files:
            yield from each_file(file)
