"""Getting every chunk of a survey measured: in jobs, and only where that has not been done."""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import safetensors

from sonoscene.digests import digest
from sonoscene.pipeline import jobs
from sonoscene.pipeline.local_jobs import LocalLauncher
from sonoscene.progress import progress
from sonoscene.survey.chunks import Chunk, Measured, chunks_of, read_notes
from sonoscene.survey.listening import Listener
from sonoscene.survey.problems import Problems
from sonoscene.survey.stretches import Stretch
from sonoscene.writing import remove_partials, write_json

OUR_FILE = re.compile(r"[0-9a-f]{24}\.safetensors")
SECONDS_WORTH_A_JOB = 600  # of audio, where a job has to start Python anew

log = logging.getLogger(__name__)


class PlacedChunk(NamedTuple):
    """A chunk in its place in the survey."""

    stretch: Stretch
    first_take: int
    chunk: Chunk
    path: Path

    @property
    def offset(self) -> int:
        """The sample of the stretch that the chunk counts from."""
        return int(self.stretch.edges[self.first_take])

    @property
    def seconds(self) -> float:
        return (self.chunk.edges[-1] - self.chunk.edges[1]) / self.stretch.rate

    @property
    def times(self) -> list[float]:
        """The edges of its windows, in seconds into the survey."""
        return [self.stretch.time_of(self.offset + edge) for edge in self.chunk.edges[1:]]

    def read(self) -> Measured:
        return Measured.read(self.path)

    def is_done(self) -> bool:
        """Damage is looked at again, as a disk or a network may have been at fault."""
        try:
            return not read_notes(self.path)["damage"]
        except (FileNotFoundError, safetensors.SafetensorError):
            return False


@dataclass
class Measuring:
    listener: Listener
    window_seconds: float
    folder: Path  # where the measurements are kept
    launcher: jobs.Launcher
    workers: int
    planned: set[Path] = field(default_factory=set)

    def measure(
        self, stretches: list[Stretch], is_wanted: Callable[[PlacedChunk], bool], problems: Problems
    ) -> list[PlacedChunk]:
        """In the order of time. A take that turns out to be damaged splits its stretch."""
        method, done = self.listener.identity, list[PlacedChunk]()
        self.folder.mkdir(exist_ok=True)
        while stretches:
            by_stretch = [list(filter(is_wanted, self.parts_of(one, method))) for one in stretches]
            undone = {p.path: p for own in by_stretch for p in own if not p.is_done()}
            if (kept := sum(map(len, by_stretch)) - len(undone)) and not done:
                log.info("%d of %d parts were measured before", kept, kept + len(undone))
            self.run(list(undone.values()))
            stretches = []
            for own in by_stretch:
                for part in own:
                    done.append(part)
                    if part.path in undone and read_notes(part.path)["damage"]:
                        stretches += around_damage(part, part.read(), problems)
                        break
        return sorted(done, key=lambda part: part.times[0])

    def parts_of(self, stretch: Stretch, method: object) -> Iterator[PlacedChunk]:
        for first_take, chunk in chunks_of(stretch, self.window_seconds):
            self.planned.add(path := self.folder / f"{digest(method, chunk.identity)}.safetensors")
            yield PlacedChunk(stretch, first_take, chunk, path)

    def run(self, parts: list[PlacedChunk]) -> None:
        seconds, count = sum(part.seconds for part in parts), min(self.workers, len(parts))
        if isinstance(self.launcher, LocalLauncher):
            if self.listener.model and self.listener.model.uses_gpu:
                # A fork cannot use the card, and jobs that were not given cards would crowd one.
                count = count if self.launcher.gpus else 1
            elif not self.launcher.fork:
                count = min(count, int(seconds / SECONDS_WORTH_A_JOB))
            if count < 2:
                return self.run_here(parts, seconds)
        return self.run_in_jobs(parts, count) if parts else None

    def run_here(self, parts: list[PlacedChunk], seconds: float) -> None:
        with progress("surveying", seconds) as bar:
            for part in parts:
                self.listener.measure(part.chunk).write(part.path)
                bar.update(min(part.seconds, bar.total - bar.n))

    def run_in_jobs(self, parts: list[PlacedChunk], count: int) -> None:
        model, listed = self.listener.model, []
        if model:
            model.save(self.folder / "model")  # its own directory may be gone, or out of reach
        settings = {
            "model": model and str(self.folder / "model"),
            "device": model and model.device,
            "sources": self.listener.sources,
        }
        for part in parts:
            part.path.unlink(missing_ok=True)
        for number in range(count):
            plan = self.folder / f"survey.{number + 1}.json"
            chunks = {str(part.path): part.chunk for part in parts[number::count]}
            write_json(plan, settings | {"chunks": chunks})
            listed.append(jobs.step_job("survey_job.py", [plan], plan.with_suffix(".log")))
        probes = [part.path for part in parts[:: len(parts) // 200 + 1]]
        jobs.run(
            listed, self.launcher, "surveying", lambda: sum(map(Path.exists, probes)) / len(probes)
        )

    def forget_the_rest(self) -> None:
        """Delete the measurements of other audio and of other settings."""
        for path in set(self.folder.iterdir()) - self.planned:
            if OUR_FILE.fullmatch(path.name):
                path.unlink()
        remove_partials(self.folder)


def around_damage(part: PlacedChunk, measured: Measured, problems: Problems) -> list[Stretch]:
    """Report it, and return what remains of the stretch."""
    (number, cause), stretch = measured.notes["damage"], part.stretch
    number += part.first_take
    done = part.offset + part.chunk.edges[1 + len(measured.counts)]
    surveyed = max(done - stretch.edges[number], 0) / stretch.rate
    lost = f"it is left out from {surveyed:.1f} s on" if surveyed else "it is left out"
    path = stretch.takes[number].path
    problems.fail(path, f"{cause.removeprefix(f'{path.absolute()}: ')}; {lost}")
    return stretch.around(number, done)
