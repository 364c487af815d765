"""What a survey left out, or doubts."""

from pathlib import Path
from typing import NamedTuple

from sonoscene.text import printable


class Problem(NamedTuple):
    file: str  # from the survey's folder
    problem: str
    failed: bool  # whether audio that should have been surveyed is missing for it


class Problems:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.listed: dict[Problem, None] = {}  # in order, and each once

    def name(self, path: Path) -> str:
        return printable(path.relative_to(self.folder))

    def full_name(self, path: Path) -> str:
        return printable(self.folder.resolve() / path.relative_to(self.folder))

    def doubt(self, path: Path, problem: object) -> None:
        self.listed[Problem(self.name(path), printable(problem), False)] = None

    def fail(self, path: Path, cause: object) -> None:
        problem = printable(str(cause).removeprefix(f"{path}: "))
        self.listed[Problem(self.name(path), problem, True)] = None

    def failures(self) -> list[str]:
        return [
            f"{self.folder / file}: {problem}" for file, problem, failed in self.listed if failed
        ]
