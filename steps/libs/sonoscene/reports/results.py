"""The files of results: tables for programs, RESULTS.md and report.html."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from sonoscene.audio import clips
from sonoscene.corpus import SIMULATED, SIMULATED_NOTE
from sonoscene.data.datadir import DEVELOPMENT
from sonoscene.ownership import claim
from sonoscene.pipeline import model_dir
from sonoscene.pipeline.experiment import Experiment
from sonoscene.reports import (
    exports,
    mistakes,
    page,
    provenance,
    result_figures,
    result_tables,
    sweeps,
)
from sonoscene.reports.drawing import drawing
from sonoscene.reports.findings import Findings
from sonoscene.reports.outcomes import Outcomes
from sonoscene.reports.page import PageTable, Section
from sonoscene.reports.verdict import verdict
from sonoscene.writing import write_text, write_together

PREDICTIONS = "predictions.tsv"
NAMES = (SIMULATED, "report.html", "RESULTS.md", "breakdown.tsv", "sweep.tsv", "results.tsv")


def figures_of_methods(experiment: Experiment, findings: Findings) -> list[Section]:
    curves: dict[str, dict[str, dict[str, list[float]]]] = {}
    for fit in experiment.fits:
        if fit.system.name == findings.variants[fit.system.variant][0]:
            description = model_dir.read_description(fit.directory)
            curves.setdefault(fit.system.name, {})[fit.fold] = description["curves"]
    with drawing():
        sections: list[Section] = [*result_figures.training_curves(curves)]
        for feature in experiment.feature_dirs(DEVELOPMENT).values():
            if bank := feature.filter_bank():
                sections += result_figures.filter_bank(bank)
    return sections


def place_of(outcomes: Outcomes) -> str:
    return "on the test set" if outcomes.is_held_out else "in cross-validation"


def headline_sections(outcomes: Outcomes, untested: Sequence[str]) -> Iterator[Section]:
    yield result_tables.accuracy(outcomes, f"Accuracy {place_of(outcomes)}")
    yield result_figures.by_system(outcomes)
    yield result_tables.pairs(outcomes, "Systems compared in pairs")
    scenes = outcomes.scenes, outcomes.scene_accuracy
    yield result_figures.grouped("Accuracy by scene", outcomes, *scenes)
    yield result_tables.by_scene(outcomes, "Accuracy by scene, %", untested)
    yield from result_tables.breakdowns(outcomes, "")
    yield from result_tables.confusions(outcomes)


def further_sections(findings: Findings) -> Iterator[Section]:
    for outcomes in findings.shown[1:]:
        place = place_of(outcomes)
        yield result_tables.accuracy(outcomes, f"Accuracy {place}")
        yield result_tables.pairs(outcomes, f"Pairs {place}")
        yield result_tables.by_scene(outcomes, f"Accuracy by scene {place}, %")
        yield from result_tables.breakdowns(outcomes, f" {place}")
    for outcomes in (outcomes for outcomes in findings.shown if not outcomes.is_held_out):
        folds = [f"fold {fold}" for fold in outcomes.fold_names]
        yield result_figures.grouped("Accuracy by fold", outcomes, folds, outcomes.fold_accuracy)
        yield result_tables.by_fold(outcomes)


def what_was_tested(outcomes: Outcomes) -> str:
    corpus = outcomes.data.corpus
    sizes = f"{len(outcomes.keys)} segments of {len(outcomes.scenes)} scenes from "
    sizes += f"{outcomes.num_locations} {outcomes.units}"
    if outcomes.is_held_out:
        return f"The test set has {sizes}."
    if "blocks" in corpus:
        return (
            f"Too few scenes were recorded at two locations, so the folds are by time: {sizes}, in "
            f"{len(outcomes.fold_names)} folds. A fold's model learnt nothing from within "
            f"{corpus['guard_seconds'] / 60:g} minute(s) of the audio that tests it."
        )
    return f"{sizes}, in {len(outcomes.fold_names)} folds that share no location."


def write_results(
    findings: Findings, directory: Path, command: str, methods: Sequence[Section] = ()
) -> str:
    """Write the reports, and return their verdict and first table as Markdown."""
    notes = [*map(what_was_tested, findings.shown), *findings.data.corpus.get("notes", [])]
    opening = page.Opening(findings.title, findings.warnings, verdict(findings), notes)
    ending = [provenance.system_table(findings), provenance.run_table(findings, command)]
    with claim(directory, [*NAMES, clips.FOLDER]), drawing():
        main: list[Section] = []
        playable = []
        if findings.is_sweep:
            main += [sweeps.table(outcomes, findings.variants) for outcomes in findings.sets]
        for outcomes in findings.shown[:1]:
            main += headline_sections(outcomes, findings.untested)
            playable = mistakes.tables(outcomes, directory)
        further = list(further_sections(findings))
        tables = [one for one in (*main, *further) if isinstance(one, PageTable)]
        texts = [
            f"{SIMULATED_NOTE}\n" if findings.simulated else None,
            page.html(opening, [*main, *playable, *further, *methods, *ending]),
            page.markdown(opening, tables + ending),
            exports.breakdown_tsv(findings),
            exports.sweep_tsv(findings),
            exports.results_tsv(findings),
        ]
        write_together(directory, dict(zip(NAMES, texts)))
        kept = [Path(clip).name for table in playable for clip in table.clips]
        clips.remove_other_clips(directory / clips.FOLDER, kept)
    return page.markdown(opening._replace(notes=[]), tables[:1])


def write_predictions(findings: Findings, system: str, directory: Path) -> None:
    with claim(directory, [PREDICTIONS]):
        write_text(directory / PREDICTIONS, exports.predictions_tsv(findings, system))


def report_experiment(experiment: Experiment, findings: Findings, command: str) -> str:
    for system in findings.models:
        write_predictions(findings, system, experiment.exp / system)
    methods = figures_of_methods(experiment, findings)
    return write_results(findings, experiment.exp, command, methods)


def report_model(findings: Findings, directory: Path, command: str) -> str:
    [system] = findings.models
    write_predictions(findings, system, directory)
    return write_results(findings, directory, command)
