"""How results were made: the systems, the command and the versions."""

import platform
import subprocess
from contextlib import suppress
from importlib import metadata

from sonoscene import config
from sonoscene.paths import RECIPES
from sonoscene.pipeline import columns
from sonoscene.reports.findings import Findings
from sonoscene.reports.page import PageTable
from sonoscene.version import __version__

LIBRARIES = ("numpy", "scipy", "soundfile", "soxr", "torch", "transformers")


def commit() -> str:
    if (RECIPES / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
            return subprocess.check_output(command, cwd=RECIPES, text=True).strip()
    return "unknown: not run from a git checkout"


def run_table(findings: Findings, command: str) -> PageTable:
    versions = [f"Sonoscene {__version__}", f"Python {platform.python_version()}"]
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{library} {metadata.version(library)}")
    seeds = dict.fromkeys(str(model.get("seed")) for model in findings.models.values())
    rows = [
        ["command", command],
        ["lists and folds", findings.data.corpus.get("listed_by", "a data directory")],
        ["seed", ", ".join(seeds)],
        ["versions", ", ".join(versions)],
        ["commit", commit()],
        ["machine", f"{platform.system()} {platform.machine()}"],
    ]
    return PageTable("How these results were made", ["what", "value"], rows, kind="text")


def system_table(findings: Findings) -> PageTable:
    rows = []
    for system, *_ in findings.variants.values():
        final = findings.models[system]
        parts = columns.from_document(final["features"], system) if final["features"] else []
        settings = (f"{config.flag(k)[2:]}={v}" for k, v in final["classifier"].items())
        described = [f"{columns.summary(parts) or 'From archives'}.", *final["notes"]]
        rows.append([system, " ".join(described), "; ".join(settings)])
    return PageTable("Systems", ["system", "features", "classifier"], rows, kind="text")
