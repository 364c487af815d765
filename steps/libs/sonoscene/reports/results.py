"""A recipe's results.tsv, RESULTS.md, report.html and submission files."""

import logging
import platform
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from sonoscene import __version__, columns, config, files, model
from sonoscene.corpus import SIMULATED, SIMULATED_NOTE
from sonoscene.errors import InputError
from sonoscene.features.amfb import Amfb
from sonoscene.features.dirac import Dirac
from sonoscene.recipe import EVALUATION, REPORTS, SUBMISSIONS, Recipe
from sonoscene.reports import page, result_figures, result_tables
from sonoscene.reports.outcomes import Outcomes
from sonoscene.reports.page import Picture, Table

LIBRARIES = ("numpy", "scipy", "soundfile", "soxr", "torch", "transformers")

log = logging.getLogger(__name__)


def commit() -> str:
    if (files.RECIPES / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
            return subprocess.check_output(command, cwd=files.RECIPES, text=True).strip()
    return "unknown: not run from a git checkout"


def provenance(recipe: Recipe, command: str) -> Table:
    versions = [f"Sonoscene {__version__}", f"Python {platform.python_version()}"]
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{library} {metadata.version(library)}")
    rows = [
        ["command", command],
        ["lists and folds", recipe.sets["all"].corpus.get("listed_by", "made by hand")],
        ["seed", str(recipe.seed)],
        ["versions", ", ".join(versions)],
        ["commit", commit()],
        ["machine", f"{platform.system()} {platform.machine()}"],
    ]
    return Table("How these results were made", ["what", "value"], rows, kind="text")


def system_table(recipe: Recipe) -> Table:
    rows = []
    for fit in recipe.fits:
        if fit.fold == EVALUATION:
            final = model.describe(fit.directory)
            parts = columns.from_document(final["features"], fit.directory)
            settings = (f"{config.flag(k)[2:]}={v}" for k, v in final["classifier"].items())
            described = [f"{columns.summary(parts)}.", *final["notes"]]
            rows.append([fit.system.name, " ".join(described), "; ".join(settings)])
    return Table("Systems", ["system", "features", "classifier"], rows, kind="text")


def tsv(sets: list[Outcomes]) -> str:
    lines = ["system\tfold\tcorrect\ttotal"]
    for column, system in enumerate(sets[0].systems):
        for outcomes in sets:
            for fold in outcomes.fold_names:
                correct = outcomes.correct[outcomes.folds == fold, column]
                lines.append(f"{system}\t{fold}\t{correct.sum()}\t{len(correct)}")
    return "\n".join(lines) + "\n"


def write_submissions(recipe: Recipe, simulated: bool) -> None:
    """The challenge's format: each clip's file, a tab, and its scene."""
    entries = recipe.sets[EVALUATION]["wav.scp"]
    name = SUBMISSIONS[simulated]
    for system in recipe.systems:
        predictions = recipe.decoded(system, held_out=True).predictions
        clips = {Path(*Path(entries[key]).parts[-2:]): scene for key, scene in predictions.items()}
        order = sorted(clips, key=lambda clip: (len(clip.name), clip.name))
        folder = recipe.work / "exp" / system.name
        with files.claim(folder, [name]):
            files.write_text(folder / name, "".join(f"{clip}\t{clips[clip]}\n" for clip in order))
        log.info("wrote %s", folder / name)


def figures_of_methods(recipe: Recipe) -> list[Table | Picture]:
    curves: dict[str, dict[str, dict[str, list[float]]]] = {}
    for fit in recipe.fits:
        curves.setdefault(fit.system.name, {})[fit.fold] = model.describe(fit.directory)["curves"]
    sections: list[Table | Picture] = [*result_figures.training_curves(curves)]
    for feature in {feature: None for system in recipe.systems for _, feature, _ in system.inputs}:
        if isinstance(feature, Amfb):
            sections += result_figures.modulation_filters(feature)
        elif isinstance(feature, Dirac):
            sections += result_figures.dirac_bands(feature)
    return sections


def sections_of(recipe: Recipe, sets: list[Outcomes]) -> tuple[list[Table], list[Table | Picture]]:
    """The tables for RESULTS.md, and all sections of report.html."""
    outcomes, exp = sets[0], recipe.work / "exp"
    folds = [f"fold {fold}" for fold in outcomes.fold_names]
    with page.drawing():
        sections: list[Table | Picture] = [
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
        tables = [section for section in sections if isinstance(section, Table)]
        for system in outcomes.systems:
            temperature = model.describe(exp / system / "final")["temperature"]
            sections.append(result_tables.mistakes(outcomes, system, temperature))
        return tables, sections + figures_of_methods(recipe)


def write_results(recipe: Recipe, command: str) -> None:
    for fit, _ in recipe.undecoded():
        raise InputError(f"{fit.decode}: is missing or out of date; run again with --stage 4")
    for system in recipe.systems:
        recipe.calibrate(system)
    sets = [
        Outcomes(data, {s.name: recipe.decoded(s, name == EVALUATION) for s in recipe.systems})
        for name, data in recipe.sets.items()
        if "utt2scene" in data.tables
    ]
    outcomes, exp = sets[0], recipe.work / "exp"
    corpus = outcomes.data.corpus
    simulated = any(data.corpus.get("simulated") for data in recipe.sets.values())
    title = f"{corpus.get('name', 'Results')}{' (simulated audio)' * simulated}"
    warnings = [SIMULATED_NOTE] * simulated + corpus.get("warnings", [])
    notes = [
        f"{len(outcomes.keys)} utterances of {len(outcomes.scenes)} scenes from "
        f"{outcomes.num_locations} locations, in {len(outcomes.fold_names)} folds that share no "
        "location.",
        *corpus.get("notes", []),
    ]
    tables, sections = sections_of(recipe, sets)
    ending = [system_table(recipe), provenance(recipe, command)]
    tables = [table for table in tables + ending if table.rows]
    sections = [s for s in [*sections, *ending] if isinstance(s, Picture) or s.rows]
    texts = {
        SIMULATED: f"{SIMULATED_NOTE}\n" if simulated else None,
        "report.html": page.html(title, warnings, notes, sections),
        "RESULTS.md": page.markdown(title, warnings, notes, tables),
        "results.tsv": tsv(sets),
    }
    with files.claim(exp, REPORTS):
        files.write_together(exp, texts)
    if EVALUATION in recipe.sets:
        write_submissions(recipe, simulated)
    print(page.markdown(title, warnings, [], tables[:1]))
    log.info("wrote results.tsv, RESULTS.md and report.html in %s", exp)
