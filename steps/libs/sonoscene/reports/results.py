"""A recipe's results.tsv, RESULTS.md and report.html."""

import platform
import subprocess
from contextlib import suppress
from importlib import metadata

from sonoscene import config
from sonoscene.corpus import SIMULATED, SIMULATED_NOTE
from sonoscene.ownership import claim
from sonoscene.paths import RECIPES
from sonoscene.pipeline import columns, model_dir
from sonoscene.pipeline.experiment import DEVELOPMENT, Experiment
from sonoscene.reports import page, result_figures, result_tables
from sonoscene.reports.outcomes import Outcomes
from sonoscene.reports.page import PageTable, Picture
from sonoscene.version import __version__
from sonoscene.writing import write_together

LIBRARIES = ("numpy", "scipy", "soundfile", "soxr", "torch", "transformers")


def commit() -> str:
    if (RECIPES / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
            return subprocess.check_output(command, cwd=RECIPES, text=True).strip()
    return "unknown: not run from a git checkout"


def provenance(experiment: Experiment, command: str) -> PageTable:
    versions = [f"Sonoscene {__version__}", f"Python {platform.python_version()}"]
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{library} {metadata.version(library)}")
    rows = [
        ["command", command],
        ["lists and folds", experiment.sets[DEVELOPMENT].corpus.get("listed_by", "made by hand")],
        ["seed", str(experiment.seed)],
        ["versions", ", ".join(versions)],
        ["commit", commit()],
        ["machine", f"{platform.system()} {platform.machine()}"],
    ]
    return PageTable("How these results were made", ["what", "value"], rows, kind="text")


def system_table(experiment: Experiment) -> PageTable:
    rows = []
    for system in experiment.systems:
        final = experiment.final_description(system)
        parts = columns.from_document(final["features"], system.name)
        settings = (f"{config.flag(k)[2:]}={v}" for k, v in final["classifier"].items())
        described = [f"{columns.summary(parts)}.", *final["notes"]]
        rows.append([system.name, " ".join(described), "; ".join(settings)])
    return PageTable("Systems", ["system", "features", "classifier"], rows, kind="text")


def tsv(sets: list[Outcomes]) -> str:
    lines = ["system\tfold\tcorrect\ttotal"]
    for column, system in enumerate(sets[0].systems):
        for outcomes in sets:
            for fold in outcomes.fold_names:
                correct = outcomes.correct[outcomes.folds == fold, column]
                lines.append(f"{system}\t{fold}\t{correct.sum()}\t{len(correct)}")
    return "\n".join(lines) + "\n"


def figures_of_methods(experiment: Experiment) -> list[PageTable | Picture]:
    curves: dict[str, dict[str, dict[str, list[float]]]] = {}
    for fit in experiment.fits:
        curves.setdefault(fit.system.name, {})[fit.fold] = model_dir.read_description(
            fit.directory
        )["curves"]
    sections: list[PageTable | Picture] = [*result_figures.training_curves(curves)]
    for feature in experiment.feature_dirs(DEVELOPMENT).values():
        if bank := feature.filter_bank():
            sections += result_figures.filter_bank(bank)
    return sections


def sections_of(
    experiment: Experiment, sets: list[Outcomes]
) -> tuple[list[PageTable], list[PageTable | Picture]]:
    """The tables for RESULTS.md, and all sections of report.html."""
    outcomes = sets[0]
    folds = [f"fold {fold}" for fold in outcomes.fold_names]
    with page.drawing():
        sections: list[PageTable | Picture] = [
            result_tables.accuracy(outcomes, "Accuracy in cross-validation"),
            result_figures.by_system(outcomes),
            result_tables.pairs(outcomes, "Systems compared in pairs"),
            result_figures.grouped("Accuracy by fold", outcomes, folds, outcomes.fold_accuracy),
            result_tables.by_fold(outcomes),
            result_figures.grouped(
                "Accuracy by scene", outcomes, outcomes.scenes, outcomes.scene_accuracy
            ),
            result_tables.by_scene(outcomes, "Accuracy by scene, %"),
        ]
        for held_out in sets[1:]:
            sections += [
                result_tables.accuracy(held_out, "Accuracy on the evaluation set"),
                result_tables.pairs(held_out, "Pairs on the evaluation set"),
                result_tables.by_scene(held_out, "The evaluation set by scene, %"),
            ]
        sections += result_tables.confusions(outcomes)
        tables = [section for section in sections if isinstance(section, PageTable)]
        for system in experiment.systems:
            temperature = experiment.final_description(system)["temperature"] or 1
            sections.append(result_tables.mistakes(outcomes, system.name, temperature))
        return tables, sections + figures_of_methods(experiment)


def write_results(experiment: Experiment, sets: list[Outcomes], command: str) -> str:
    """Write the reports in exp/, and return their first table as Markdown."""
    outcomes, corpus = sets[0], sets[0].data.corpus
    title, warnings = corpus.get("name", "Results"), corpus.get("warnings", [])
    if simulated := any(data.corpus.get("simulated") for data in experiment.sets.values()):
        title, warnings = f"{title} (simulated audio)", [SIMULATED_NOTE, *warnings]
    notes = [
        f"{len(outcomes.keys)} utterances of {len(outcomes.scenes)} scenes from "
        f"{outcomes.num_locations} locations, in {len(outcomes.fold_names)} folds that share no "
        "location.",
        *corpus.get("notes", []),
    ]
    tables, sections = sections_of(experiment, sets)
    ending = [system_table(experiment), provenance(experiment, command)]
    texts = {
        SIMULATED: f"{SIMULATED_NOTE}\n" if simulated else None,
        "report.html": page.html(title, warnings, notes, [*sections, *ending]),
        "RESULTS.md": page.markdown(title, warnings, notes, tables + ending),
        "results.tsv": tsv(sets),
    }
    with claim(experiment.exp, texts):
        write_together(experiment.exp, texts)
    return page.markdown(title, warnings, [], tables[:1])
